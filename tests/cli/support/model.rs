//! Named tensors, and the safetensors file that holds them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use safetensors::Dtype;

use super::tensor::Tensor;

const LLAMA_LAYER: [(&str, &[usize]); 4] = [
    ("self_attn.q_proj", &[16, 16]),
    ("self_attn.v_proj", &[8, 16]),
    ("mlp.up_proj", &[32, 16]),
    ("input_layernorm", &[16]),
];

/// The contents of a checkpoint. `model["name"]` is one of its tensors.
#[derive(Clone, Default)]
pub struct Model {
    tensors: BTreeMap<String, Tensor>,
    metadata: HashMap<String, String>,
}

impl Model {
    /// A model with no tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// A model whose only tensor is named `w`.
    pub fn single(tensor: Tensor) -> Self {
        Self::new().with("w", tensor)
    }

    /// A tiny F32 model under Llama's names, with the same values on every call.
    ///
    /// It has `model.embed_tokens.weight` of shape [40, 16] and `model.norm.weight`, and for each
    /// module of [`LLAMA_LAYER`] a `model.layers.N.MODULE.weight`. Their seeds count up from 0 in
    /// that order.
    pub fn llama(layers: usize) -> Self {
        let mut model = Self::new()
            .with("model.embed_tokens.weight", Tensor::random(0, &[40, 16]))
            .with("model.norm.weight", Tensor::random(1, &[16]));
        for layer in 0..layers {
            for (module, shape) in LLAMA_LAYER {
                let name = format!("model.layers.{layer}.{module}.weight");
                let seed = model.tensors.len() as u64;
                model.insert(&name, Tensor::random(seed, shape));
            }
        }
        model
    }

    /// Adds a tensor, or replaces the one of that name.
    pub fn insert(&mut self, name: &str, tensor: Tensor) {
        self.tensors.insert(name.to_owned(), tensor);
    }

    /// As [`insert`](Self::insert), for building a model in one expression.
    pub fn with(mut self, name: &str, tensor: Tensor) -> Self {
        self.insert(name, tensor);
        self
    }

    #[track_caller]
    pub fn without(mut self, name: &str) -> Self {
        let removed = self.tensors.remove(name);
        assert!(removed.is_some(), "the model has no tensor {name}");
        self
    }

    /// Adds an entry to the header's `__metadata__`.
    pub fn with_metadata(mut self, key: &str, value: &str) -> Self {
        self.metadata.insert(key.to_owned(), value.to_owned());
        self
    }

    /// The tensors in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// After a fine-tune in which each tensor moved by a relative L2 of about `drift`.
    pub fn tuned(mut self, drift: f32) -> Self {
        for (seed, tensor) in self.tensors.values_mut().enumerate() {
            *tensor = tensor.tuned(seed as u64, drift);
        }
        self
    }

    pub fn cast(mut self, dtype: Dtype) -> Self {
        for tensor in self.tensors.values_mut() {
            *tensor = tensor.cast(dtype);
        }
        self
    }

    pub fn renamed(mut self, rename: impl Fn(&str) -> String) -> Self {
        self.tensors = self
            .tensors
            .into_iter()
            .map(|(name, tensor)| (rename(&name), tensor))
            .collect();
        self
    }

    /// The tensors of shard `index`, from 0, when they are dealt in turn to `count` shards.
    pub fn shard(&self, index: usize, count: usize) -> Self {
        let mut shard = Self::new();
        for (name, tensor) in self.iter().skip(index).step_by(count) {
            shard.insert(name, tensor.clone());
        }
        shard
    }

    /// The file that the `safetensors` crate writes for this model.
    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.iter().map(|(name, tensor)| (name, tensor.view()));
        // Given no tensors and an empty map, the crate writes a header that is not JSON.
        let metadata = if self.tensors.is_empty() && self.metadata.is_empty() {
            None
        } else {
            Some(self.metadata.clone())
        };
        safetensors::serialize(views, metadata).unwrap()
    }
}

impl Index<&str> for Model {
    type Output = Tensor;

    fn index(&self, name: &str) -> &Tensor {
        &self.tensors[name]
    }
}

/// A safetensors file with any header and any data.
///
/// This is only for files that the `safetensors` crate cannot write. Use [`Model`] for the rest.
pub fn raw_safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    let header_size = (header.len() as u64).to_le_bytes();
    [&header_size, header.as_bytes(), data].concat()
}
