//! The size of a JUnit report, and what it says of weights that were not compared.

use crate::support::{Model, Tensor, TestDir, assert_contains};

const UPLOAD_LIMIT: usize = 10_000_000;
const TENSORS: usize = 400;

/// Each name takes 30 kB as XML. Only the last `changed` tensors differ.
fn report_with_long_names(changed: usize) -> String {
    let mut before = Model::new();
    let mut after = Model::new();
    for index in 0..TENSORS {
        let name = format!("{index}{}", "'".repeat(5000));
        let value = if index + changed < TENSORS { 1.0 } else { 2.0 };
        before.insert(&name, Tensor::floats(&[1.0]));
        after.insert(&name, Tensor::floats(&[value]));
    }
    let dir = TestDir::with_models(&before, &after);
    let xml = dir.run("a b --format junit").stdout;
    assert!(xml.len() < UPLOAD_LIMIT, "{} bytes", xml.len());
    xml
}

#[test]
fn passing_tensors_give_way_to_a_failing_one() {
    let xml = report_with_long_names(1);

    assert_eq!(xml.matches("type=\"changed\"").count(), 1);
    // Besides the tensors' cases there are the count of the rest, and the files'.
    let left_out = TENSORS - (xml.matches("<testcase").count() - 2);
    assert!(xml.contains(&format!("\"{left_out} more passing tensors")));
}

#[test]
fn failing_tensors_that_do_not_fit_are_one_more_failure() {
    let xml = report_with_long_names(TENSORS);

    let left_out = TENSORS - (xml.matches("<failure").count() - 1);
    assert!(xml.contains(&format!("\"{left_out} more failing tensors")));
}

#[test]
fn a_tensor_that_was_not_compared_is_skipped_and_no_pass() {
    let dir = TestDir::in_fixtures("subclasses");

    let outcome = dir.run("wrapper.pt wrapper.block.pt --allow not-compared --format junit");

    assert_contains(
        &outcome.assert_success().stdout,
        "<skipped message=\"stdiff cannot",
    );
}

#[test]
fn a_file_that_was_passed_over_is_named() {
    let dir = TestDir::new();
    dir.save("m/model.safetensors", &Model::llama(1));
    dir.save("m/value_head.safetensors", &Model::llama(1));

    let xml = dir.run("m m --format junit").assert_success().stdout;

    assert_contains(&xml, "value_head.safetensors</system-out>");
}
