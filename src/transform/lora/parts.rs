//! Sorts an adapter's tensors by their names: the factors of each module, and the whole tensors.

use std::collections::BTreeMap;

use crate::checkpoint::{Checkpoint, TensorRef};

/// PEFT saves each name under the two wrappers that it puts around the model.
const PEFT_PREFIX: &str = "base_model.model.";

pub(super) struct Parts<'a> {
    /// By the name of the module that they adapt.
    pub modules: BTreeMap<&'a str, Module<'a>>,
    pub replacements: Vec<Replacement<'a>>,
}

/// What an adapter holds for one module. Its update is `scale · B × A`.
#[derive(Clone, Copy)]
pub(super) struct Module<'a> {
    /// One of its tensors, for an error to name.
    pub any: TensorRef<'a>,
    pub a: Option<TensorRef<'a>>,
    pub b: Option<TensorRef<'a>>,
    /// The factors of an embedding, whose update is stored transposed.
    pub embedding_a: Option<TensorRef<'a>>,
    pub embedding_b: Option<TensorRef<'a>>,
    /// DoRA's norm for each output.
    pub magnitudes: Option<TensorRef<'a>>,
    /// With `lora_bias`: the bias of B.
    pub bias: Option<TensorRef<'a>>,
}

/// A tensor that the adapter holds whole: a trained bias, a module to save, a targeted embedding.
pub(super) struct Replacement<'a> {
    /// Its name in the base model.
    pub name: String,
    pub tensor: TensorRef<'a>,
}

impl Replacement<'_> {
    /// Whether it is the copy that PEFT saves of a layer that also has factors.
    pub fn is_base_layer(&self) -> bool {
        self.tensor.stored_name().contains(".base_layer.")
    }
}

impl<'a> Parts<'a> {
    pub fn of(adapter: &'a Checkpoint) -> Self {
        let mut parts = Self {
            modules: BTreeMap::new(),
            replacements: Vec::new(),
        };
        for tensor in adapter.tensors() {
            parts.add(tensor);
        }
        parts
    }

    fn add(&mut self, tensor: TensorRef<'a>) {
        let name = tensor.stored_name();
        let name = name.strip_prefix(PEFT_PREFIX).unwrap_or(name);
        if let Some((path, part)) = name.rsplit_once(".lora_") {
            let mut module = self
                .modules
                .get(path)
                .copied()
                .unwrap_or(Module::new(tensor));
            if let Some(slot) = module.slot(part) {
                *slot = Some(tensor);
                self.modules.insert(path, module);
                return;
            }
        }
        self.replacements.push(Replacement {
            name: name.replace(".base_layer.", "."),
            tensor,
        });
    }
}

impl<'a> Module<'a> {
    fn new(any: TensorRef<'a>) -> Self {
        Self {
            any,
            a: None,
            b: None,
            embedding_a: None,
            embedding_b: None,
            magnitudes: None,
            bias: None,
        }
    }

    /// The field for the tensor whose name ends in `lora_` and then `part`.
    fn slot(&mut self, part: &str) -> Option<&mut Option<TensorRef<'a>>> {
        match part {
            "A.weight" => Some(&mut self.a),
            "B.weight" => Some(&mut self.b),
            "embedding_A" => Some(&mut self.embedding_a),
            "embedding_B" => Some(&mut self.embedding_b),
            "magnitude_vector" | "magnitude_vector.weight" => Some(&mut self.magnitudes),
            "B.bias" => Some(&mut self.bias),
            _ => None,
        }
    }
}
