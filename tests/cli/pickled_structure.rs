//! A torch tensor whose values are not compared, or are compared in parts, still has its own dtype and shape.

use serde_json::json;

use crate::support::TestDir;

/// The two ways to pass without comparing values.
const WAIVERS: [&str; 2] = ["--structure-only", "--allow not-compared"];

/// The tensors of unread.pt, in the order of a report.
const UNREAD: [&str; 14] = [
    "<storage 0>",
    "bsc",
    "bsr",
    "coo",
    "csc",
    "csr",
    "flagged",
    "foreign.2",
    "meta",
    "negated",
    "parameter",
    "per_channel",
    "per_tensor",
    "storage",
];

fn fixtures() -> TestDir {
    TestDir::in_fixtures("pickles")
}

#[test]
fn an_unread_tensor_has_its_own_dtype_and_shape() {
    let report = fixtures().json("unread.pt unread.pt");
    let dtypes = [
        ("coo", "sparse_coo F32 at I64"),
        ("csr", "sparse_csr F32 at I64"),
        ("csc", "sparse_csc F32 at I64"),
        ("bsr", "sparse_bsr F32 at I64"),
        ("bsc", "sparse_bsc F32 at I64"),
        ("meta", "meta F32"),
        ("per_tensor", "per_tensor_affine QInt8"),
        ("per_channel", "per_channel_affine QInt8"),
        ("negated", "negated I32"),
        ("foreign.2", "NumPy <f4"),
    ];
    for (name, dtype) in dtypes {
        let side = &report.tensor(name)["before"];
        assert_eq!(side["dtype"], dtype);
        assert_eq!(side["shape"], json!([2, 4]), "{name}");
    }
}

#[test]
fn a_waiver_passes_other_values() {
    for waiver in WAIVERS {
        let args = format!("unread.pt unread.values.pt {waiver}");
        fixtures().run(&args).assert_success();
    }
}

#[test]
fn no_waiver_passes_another_dtype() {
    for waiver in WAIVERS {
        let report = fixtures().json(&format!("unread.pt unread.dtype.pt {waiver}"));
        assert_eq!(
            report.violations(),
            UNREAD.map(|name| format!("{name} retyped"))
        );
    }
}

#[test]
fn no_waiver_passes_another_shape() {
    // The shape of a tensor with unknown flags is part of the hash that is its dtype.
    let expected = UNREAD.map(|name| match name {
        "flagged" => format!("{name} retyped"),
        _ => format!("{name} reshaped"),
    });
    for waiver in WAIVERS {
        let report = fixtures().json(&format!("unread.pt unread.shape.pt {waiver}"));
        assert_eq!(report.violations(), expected);
    }
}

#[test]
fn a_tensor_that_is_made_of_others_has_its_own_dtype_and_shape() {
    let cases = [
        ("wrapper_shape", "x reshaped"),
        ("wrapper_dtype", "x retyped"),
        ("nested", "x retyped"),
        ("jagged", "x retyped"),
    ];
    for (pair, violation) in cases {
        let report = fixtures().json(&format!("{pair}.a.pt {pair}.b.pt --structure-only"));
        assert_eq!(report.violations(), [violation], "{pair}");
        fixtures()
            .run(&format!("{pair}.a.pt {pair}.b.pt"))
            .assert_gate_failed();
        fixtures()
            .run(&format!("{pair}.a.pt {pair}.a.pt"))
            .assert_success();
    }
}
