//! What happened to some tensors, as far as it can be told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::{Map, Value};

/// Something that happened to one or more tensors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name, such as `cast` or `low-rank`. They are listed in docs/findings.md.
    pub id: String,
    /// The tensors that it covers.
    pub tensors: Vec<String>,
    /// The fact and its likely cause, in a sentence.
    pub message: String,
    /// The fact as data; its fields depend on `id`.
    pub detail: Map<String, Value>,
}

impl Finding {
    /// A finding that is about no tensor yet. `detail` is a JSON object.
    pub(crate) fn new(id: &str, message: impl Into<String>, detail: Value) -> Self {
        let Value::Object(detail) = detail else {
            unreachable!("a detail is an object")
        };
        Self {
            id: id.to_owned(),
            tensors: Vec::new(),
            message: message.into(),
            detail,
        }
    }

    /// Adds a tensor to those that it covers.
    pub(crate) fn about(mut self, tensor: &str) -> Self {
        self.tensors.push(tensor.to_owned());
        self
    }
}
