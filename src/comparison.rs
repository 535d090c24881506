//! The library's main call, and what it returns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checkpoint::Checkpoint;
use crate::diff::{self, Diff, Options};
use crate::error::{Error, Result};
use crate::gate::{self, Verdict};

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

/// Compares two checkpoints, and judges the result by the options' policy.
///
/// Differences are no error: they are in the report, and [`Verdict::passed`] says whether they pass.
///
/// # Errors
/// If there can be no verdict: an input cannot be read or changes meanwhile, or the policy is
/// invalid or would check nothing.
pub fn compare(before: &Checkpoint, after: &Checkpoint, options: &Options) -> Result<Report> {
    let (diff, patterns) = diff::run(before, after, options)?;
    let gate = gate::judge(&diff, &options.policy, patterns);
    Ok(Report { schema: Schema::V1, diff, gate })
}

impl Report {
    /// Reads a JSON report back. Fields that a later release added are skipped.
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
