//! Two pickles differ in their metadata if their values differ in type alone.

use serde_json::json;

use crate::support::TestDir;

fn fixtures() -> TestDir {
    TestDir::in_fixtures("types")
}

#[test]
fn values_keys_and_containers_have_types() {
    let report = fixtures().json("before.pt after.pt --deny metadata");
    let changes = report.list("metadata");
    let keys: Vec<_> = changes.iter().map(|change| &change["key"]).collect();
    let expected = [
        "empty",
        "flag",
        "in_list.0",
        "in_list.0.a",
        "key",
        "list",
        "lr",
        "mixed",
        "object",
        "ordered",
    ];
    assert_eq!(keys, expected);
    assert_eq!(report.violations(), ["- metadata"]);
    assert_eq!(changes[0]["before"], "(empty dict)");
    assert_eq!(
        changes[1],
        json!({"key": "flag", "before": "False (bool)", "after": "False (str)"})
    );
}

#[test]
fn a_pickle_has_the_types_of_its_copy() {
    fixtures()
        .run("before.pt before.pt --deny metadata")
        .assert_success();
}

#[test]
fn types_do_not_count_against_a_format_without_them() {
    fixtures()
        .run("step.pt step.safetensors --deny metadata")
        .assert_success();
}
