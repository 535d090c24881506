//! A comparison with its verdict: the JSON report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Diff, Verdict};
use crate::error::{Error, Result};

/// A comparison and its verdict. It serializes as the JSON report, `stdiff.diff/1`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    schema: Schema,
    /// What differs.
    #[serde(flatten)]
    pub diff: Diff,
    /// Whether the policy accepts that.
    pub gate: Verdict,
}

/// The report's format and its version.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Schema {
    #[serde(rename = "stdiff.diff/1")]
    V1,
}

impl Report {
    pub(crate) fn new(diff: Diff, gate: Verdict) -> Self {
        Self {
            schema: Schema::V1,
            diff,
            gate,
        }
    }

    /// Reads a JSON report back. Fields that a later release added are skipped, and a status that
    /// it added is [`Status::Unknown`](crate::Status::Unknown).
    ///
    /// # Errors
    /// If the text is not a `stdiff.diff/1` report.
    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::invalid(format!("not a stdiff.diff/1 report: {error}")))
    }

    /// The JSON Schema of the JSON report.
    pub fn json_schema() -> String {
        format!("{:#}", schemars::schema_for!(Self).as_value())
    }
}
