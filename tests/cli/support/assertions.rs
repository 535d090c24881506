//! Assertions that show what they found when they fail.

use std::fmt::Debug;

use serde_json::Value;

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "expected no {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_empty<T: Debug>(items: &[T]) {
    assert!(items.is_empty(), "expected nothing, found {items:?}");
}

/// Asserts that a figure of a JSON report is a number, and is close to `expected`.
#[track_caller]
pub fn assert_near(found: &Value, expected: f64, relative_tolerance: f64) {
    let Some(found) = found.as_f64() else {
        panic!("expected {expected}, found {found}");
    };
    let tolerance = relative_tolerance * expected.abs().max(f64::MIN_POSITIVE);
    assert!(
        (found - expected).abs() <= tolerance,
        "expected {expected} ± {tolerance:e}, found {found}"
    );
}
