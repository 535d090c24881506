//! What the steps of one GGUF's mapping share, and the last of them: a tensor for a tensor.

use std::sync::Arc;

use foldhash::HashSet;

use super::architectures::Architecture;
use super::names::{GgufName, Prefixes};
use super::{heads, reshape};
use crate::catalog::Catalog;
use crate::checkpoint::{Checkpoint, Renamer, Tensor};
use crate::error::Result;

pub(super) struct Mapping<'a> {
    pub architecture: &'static Architecture,
    pub gguf: &'a Checkpoint,
    /// The tensors of the other side.
    pub other: &'a Catalog,
    pub prefixes: Prefixes,
    /// The name in the file of the first tensor that was cut into parts.
    pub first_cut: Option<Arc<str>>,
    /// The names that have been given out.
    claimed: HashSet<String>,
}

impl<'a> Mapping<'a> {
    pub fn new(
        architecture: &'static Architecture,
        gguf: &'a Checkpoint,
        other: &'a Checkpoint,
    ) -> Self {
        Self {
            architecture,
            gguf,
            other: other.catalog(),
            prefixes: Prefixes::of(other.catalog()),
            first_cut: None,
            claimed: HashSet::default(),
        }
    }

    /// Whether the other side has it under its GGUF name, and so in GGUF's layout.
    pub fn stays_as_stored(&self, tensor: &Tensor) -> bool {
        self.other.get(tensor.stored_name()).is_some()
    }

    /// Reserves these names, unless one of them is taken: a file may hold a weight in two forms.
    pub fn claim(&mut self, names: &[impl AsRef<str>]) -> bool {
        let names = names.iter().map(AsRef::as_ref);
        let is_taken =
            |name: &str| self.claimed.contains(name) || self.gguf.catalog().get(name).is_some();
        if names.clone().any(is_taken) {
            return false;
        }
        self.claimed.extend(names.map(str::to_owned));
        true
    }

    /// Gives each tensor that is in the table its Hugging Face name, order and shape.
    pub fn translate(&mut self, mut tensors: Vec<Tensor>) -> Result<Vec<Tensor>> {
        for tensor in &mut tensors {
            let gguf_name = tensor.descriptor.shared_name();
            let Some(entry) = GgufName::parse(&gguf_name).look_up(self.architecture) else {
                continue;
            };
            let name = self.prefixes.hugging_face_name(&entry);
            if self.stays_as_stored(tensor) || !self.claim(&[&name]) {
                continue;
            }
            heads::restore_order(tensor, entry.change, self.gguf)?;
            if let Some(partner) = self.other.get(&name) {
                reshape::match_leading_ones(tensor, partner.shape())?;
            }
            tensor.rename(&name, Renamer::Format);
        }
        Ok(tensors)
    }

    /// Explains the names in the report that the file does not have.
    pub fn note(&self) -> Option<String> {
        let name = self.first_cut.as_ref()?;
        Some(format!(
            "a GGUF tensor that holds several weights, such as {name}, \
             is compared in parts, each with its number or module in its name"
        ))
    }
}
