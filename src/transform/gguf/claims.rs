//! Checks what a GGUF says of itself, before its layout is trusted.
//!
//! A converter that took the model for another writes metadata and weights that agree with each
//! other. Undoing the one by the other gives the source back, though llama.cpp runs another model.

use std::collections::BTreeSet;

use super::architectures::{Architecture, Change};
use super::counts::{self, Count};
use super::mapping::Mapping;
use super::names::{self, GgufName};
use super::stated_architecture;
use crate::checkpoint::{Content, Tensor};
use crate::transform::model_config::{CONFIG_FILE, ModelConfig};

const MODEL_TYPE: &str = "model_type";

/// Leaves uncompared each mapped tensor whose layout rests on something that `config` contradicts.
/// Returns a note on what it could not check.
pub(super) fn check_against_config(
    tensors: &mut [Tensor],
    mapping: &Mapping,
    config: Option<&ModelConfig>,
) -> Option<String> {
    let mut check = Check {
        mapping,
        config,
        unchecked: BTreeSet::new(),
    };
    for tensor in tensors {
        if tensor.history.renamed.is_none() {
            continue;
        }
        let contradiction = check.architecture().or_else(|| check.counts(tensor));
        if let Some(reason) = contradiction {
            tensor.content = Content::Unknown(reason.into());
        }
    }
    check.note()
}

struct Check<'a> {
    mapping: &'a Mapping<'a>,
    config: Option<&'a ModelConfig>,
    /// The settings that were needed, and that the config lacks or has an unknown value for.
    unchecked: BTreeSet<&'static str>,
}

impl Check<'_> {
    /// The contradiction, if the config's model is converted in another way than the GGUF's.
    fn architecture(&mut self) -> Option<String> {
        let model_type = self
            .config
            .and_then(|config| config.setting(MODEL_TYPE).as_str());
        let model_type = model_type.unwrap_or_default();
        if self.mapping.architecture.converts(model_type) {
            return None;
        }
        if !Architecture::any_converts(model_type) {
            self.unchecked.insert(MODEL_TYPE);
            return None;
        }
        Some(format!(
            "the GGUF's architecture is {}, and {MODEL_TYPE} in {CONFIG_FILE} is {model_type}",
            stated_architecture(self.mapping.gguf)
        ))
    }

    /// The first contradiction among the counts by which a tensor was put in order.
    fn counts(&mut self, tensor: &Tensor) -> Option<String> {
        let change = names::change_of(tensor.name(), self.mapping.architecture)?;
        for count in counts_for(change) {
            if let Some(config) = self.config
                && count.of_config(config).is_some()
            {
                if let Some(disagreement) = count.disagreement(self.mapping.gguf, config) {
                    return Some(disagreement);
                }
            } else {
                self.unchecked.insert(count.in_config);
            }
        }
        None
    }

    fn note(self) -> Option<String> {
        if self.unchecked.is_empty() {
            return None;
        }
        let settings = Vec::from_iter(self.unchecked).join(", ");
        let cause = match self.config {
            Some(_) => format!("the other side's {CONFIG_FILE} does not confirm it"),
            None => format!("the other side has no {CONFIG_FILE}"),
        };
        Some(format!(
            "the GGUF is taken at its word on {settings}: {cause}"
        ))
    }
}

fn counts_for(change: Change) -> &'static [Count] {
    use counts::{KEY_HEADS, LINEAR_KEY_HEADS, LINEAR_KEY_SIZE, LINEAR_VALUE_HEADS, QUERY_HEADS};
    match change {
        Change::Nothing | Change::Norm => &[],
        Change::QueryHeads => &[QUERY_HEADS],
        Change::KeyHeads => &[KEY_HEADS],
        Change::ValueRows | Change::ValueColumns | Change::Decay => {
            &[LINEAR_KEY_HEADS, LINEAR_VALUE_HEADS]
        }
        Change::LastValueRows | Change::Convolution => {
            &[LINEAR_KEY_HEADS, LINEAR_VALUE_HEADS, LINEAR_KEY_SIZE]
        }
    }
}

/// Leaves uncompared the tensors that the GGUF has under their Hugging Face names, where llama.cpp
/// does not look for them. They would pair up by those names, converted or not.
///
/// A file with no other names was written for another program. There, only the tensors that the
/// converter changes are in doubt.
pub(super) fn check_names(tensors: &mut [Tensor], architecture: &Architecture) {
    let has_gguf_name = |tensor: &Tensor| {
        let name = GgufName::parse(tensor.name());
        name.look_up(architecture).is_some()
    };
    let is_for_llama_cpp = tensors.iter().any(has_gguf_name);
    for tensor in tensors {
        let Some(change) = names::change_of(tensor.name(), architecture) else {
            continue;
        };
        if is_for_llama_cpp || architecture.alters_values(change) {
            let reason = "the GGUF has it under its Hugging Face name, which the converter \
                          never writes; --raw compares it as stored";
            tensor.content = Content::Unknown(reason.into());
        }
    }
}
