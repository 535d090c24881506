//! A subclass of torch's tensor is one row, under its own name.

use serde_json::json;

use crate::support::{TestDir, assert_contains};

fn fixtures() -> TestDir {
    TestDir::in_fixtures("subclasses")
}

#[test]
fn a_subclass_that_holds_all_its_values_is_that_tensor() {
    for file in ["subclass", "parameter", "replicated", "one_shard"] {
        let report = fixtures().json(&format!("plain.pt {file}.pt"));
        assert_eq!(report.tensor("w")["status"], "unchanged", "{file}");
        assert_eq!(report.violations(), [""; 0], "{file}");
    }
}

#[test]
fn any_other_is_not_compared_and_equals_its_copy() {
    let reasons = [
        ("shard", "Shard(0)"),
        ("partial", "Partial"),
        ("wrapper", "Wrapper"),
        ("wrapped_twice", "Wrapper"),
    ];
    for (file, reason) in reasons {
        let report = fixtures().json(&format!("plain.pt {file}.pt"));
        assert_eq!(report.list("tensors").len(), 1, "{file}");
        let tensor = report.tensor("w");
        assert_eq!(tensor["status"], "not_compared");
        assert_eq!(tensor["after"]["shape"], json!([4, 2]));
        assert_contains(tensor["reason"].as_str().unwrap(), reason);

        let args = format!("{file}.pt {file}.pt --deny metadata,nonfinite");
        fixtures().run(&args).assert_success();
    }
}

#[test]
fn other_bytes_in_a_part_are_a_change_that_meets_no_limit() {
    for pair in ["wrapper.pt wrapper.codes.pt", "wrapper.pt wrapper.scale.pt"] {
        let report = fixtures().json(&format!("{pair} --atol 1e9"));
        assert_eq!(report.tensor("w")["status"], "changed", "{pair}");
        assert_eq!(report.violations().len(), 1, "{pair}");
    }
}

#[test]
fn another_attribute_is_not_compared() {
    for pair in [
        "wrapper.pt wrapper.block.pt",
        "wrapped_twice.pt wrapped_twice.block.pt",
    ] {
        let report = fixtures().json(&format!("{pair} --allow changed"));
        assert_eq!(report.violations(), ["w not-compared"], "{pair}");
    }
}

#[test]
fn two_ranks_shards_differ() {
    fixtures()
        .run("shard.pt shard.rank1.pt")
        .assert_gate_failed();
}

#[test]
fn no_waiver_passes_a_nan_or_another_dtype_in_a_part() {
    for (file, violation) in [("nan", "w nonfinite"), ("dtype", "w retyped")] {
        let args = format!("wrapper.pt wrapper.{file}.pt --allow changed,not-compared");
        assert_eq!(fixtures().json(&args).violations(), [violation]);
    }
}

#[test]
fn a_whole_dtensor_hides_no_other_tensor() {
    let report = fixtures().json("plain.pt stowaway.pt");
    assert_eq!(report.violations(), ["<storage 3> added", "w.extra added"]);
}
