//! A JSON report, read without stdiff's own types, so that a test notices when a field is renamed.

use std::collections::BTreeSet;
use std::ops::Index;

use serde_json::Value;

use super::outcome::Outcome;

/// The fields of `summary` that count tensors, in alphabetical order.
const COUNTS: [&str; 8] = [
    "added",
    "changed",
    "not_compared",
    "removed",
    "renamed",
    "reshaped",
    "retyped",
    "unchanged",
];

/// What a diff, `inspect` or `series` printed as JSON. `report["key"]` is a top-level field.
pub struct JsonReport(Value);

impl JsonReport {
    /// Parses the run's output, and checks that its verdict agrees with the exit code.
    #[track_caller]
    pub(super) fn new(outcome: &Outcome) -> Self {
        let Ok(report) = serde_json::from_str::<Value>(&outcome.stdout) else {
            panic!("expected JSON from {outcome}");
        };
        let gate = &report["gate"];
        if !gate.is_null() {
            assert_eq!(gate["passed"], outcome.succeeded(), "{outcome}");
        }
        Self(report)
    }

    /// A top-level field that is an array.
    #[track_caller]
    pub fn list(&self, key: &str) -> &[Value] {
        match self[key].as_array() {
            Some(items) => items,
            None => panic!("the report has no list {key}"),
        }
    }

    /// The entry of `tensors` that has this name.
    #[track_caller]
    pub fn tensor(&self, name: &str) -> &Value {
        let tensors = self.list("tensors");
        match tensors.iter().find(|tensor| tensor["name"] == name) {
            Some(tensor) => tensor,
            None => panic!("the report has no tensor {name}"),
        }
    }

    /// The summary's counts that are not zero, in alphabetical order: "1 added, 2 changed".
    pub fn counts(&self) -> String {
        let mut counts = Vec::new();
        for key in COUNTS {
            let count = &self["summary"][key];
            if count != 0 {
                counts.push(format!("{count} {key}"));
            }
        }
        counts.join(", ")
    }

    /// Each distinct violation as "TENSOR RULE", sorted. A file's violation is "- RULE".
    pub fn violations(&self) -> Vec<String> {
        let mut lines = BTreeSet::new();
        for violation in self["gate"]["violations"].as_array().unwrap() {
            let tensor = violation["tensor"].as_str().unwrap_or("-");
            let rule = violation["rule"].as_str().unwrap();
            lines.insert(format!("{tensor} {rule}"));
        }
        lines.into_iter().collect()
    }

    /// "ID TENSOR" for each tensor of each finding, sorted.
    pub fn findings(&self) -> Vec<String> {
        let mut lines = BTreeSet::new();
        for finding in self.list("findings") {
            let id = finding["id"].as_str().unwrap();
            for tensor in finding["tensors"].as_array().unwrap() {
                let tensor = tensor.as_str().unwrap();
                lines.insert(format!("{id} {tensor}"));
            }
        }
        lines.into_iter().collect()
    }
}

/// Unlike a `Value`, this panics on a missing field, so that a typo cannot compare as null.
impl Index<&str> for JsonReport {
    type Output = Value;

    #[track_caller]
    fn index(&self, key: &str) -> &Value {
        match self.0.get(key) {
            Some(value) => value,
            None => panic!("the report has no field {key}"),
        }
    }
}
