//! The JSON of `stdiff.fingerprint/1`. The doc comments here are the descriptions in its schema.
//!
//! A reader refuses a field that it does not know, since that could be a check that it would skip.
//! So any change to these types is a new version.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::Dtype;
use crate::checkpoint::digest::{DigestStats, KeptParts};
use crate::checkpoint::metadata_types::MetadataTypes;

/// A small stand-in for a checkpoint. docs/fingerprints.md specifies its hashes and sketches.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Fingerprint")]
pub(super) struct Document {
    pub schema: Version,
    /// Whether the tensors have the names and the order of a GGUF file.
    pub gguf: bool,
    /// The keys and values in the checkpoint's headers.
    pub metadata: BTreeMap<String, String>,
    pub metadata_types: MetadataTypes,
    /// The configs, tokenizers and chat templates of its folders, by path.
    pub files: BTreeMap<String, KeptFile>,
    /// In natural name order.
    pub tensors: Vec<Entry>,
    /// Of all the other fields, as 32 hexadecimal digits.
    pub checksum: String,
}

/// The format and its version.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) enum Version {
    #[serde(rename = "stdiff.fingerprint/1")]
    V1,
}

/// What is kept of a file that lies beside the weights.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeptFile {
    /// All of a small text file.
    Text(String),
    /// The size, hash and outline of any other.
    Summary(String),
}

/// One tensor. It has either `hash` and `stats`, or `undecoded`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    /// The bytes that it takes, where its dtype does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<KeptParts>,
    /// Why its values were not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undecoded: Option<String>,
    /// Of its values, as 32 hexadecimal digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<DigestStats>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonfinite: Option<Nonfinite>,
    /// Little-endian 32-bit floats, in Base64. Left out where they would overflow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sketch: Option<String>,
}

/// Where a tensor's NaN and infinite values sit.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nonfinite {
    /// The row-major position of the first.
    pub first: u64,
    /// Of those elements and their positions, as 32 hexadecimal digits.
    pub hash: String,
}
