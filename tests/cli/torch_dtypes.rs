//! torch's newer dtypes.

use crate::support::TestDir;

fn fixtures() -> TestDir {
    TestDir::in_fixtures("dtypes")
}

#[test]
fn pairs_of_f4_are_the_f4_of_safetensors() {
    let report = fixtures().json("f4.safetensors f4.pt");
    for name in ["plain", "sliced", "transposed"] {
        assert_eq!(report.tensor(name)["status"], "unchanged", "{name}");
        assert_eq!(report.tensor(name)["after"]["dtype"], "F4");
    }
}

#[test]
fn the_last_byte_of_any_dtype_counts() {
    fixtures().run("before.pt before.pt").assert_success();
    let report = fixtures().json("before.pt after.pt");
    assert_eq!(report.violations().len(), 9);
    for violation in report.violations() {
        assert!(violation.ends_with(" changed"), "{violation}");
    }
}
