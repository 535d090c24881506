//! What an adapter holds, in the same terms whichever library wrote it. No base model is needed to
//! know any of this.

use super::components::ComponentPath;
use super::views::{LowRankUpdate, Orientation};
use crate::checkpoint::TensorRef;
use crate::error::{Error, ErrorKind, Result};
use crate::view::{self, View};

/// All of an adapter.
pub(super) struct Changes {
    pub modules: Vec<Module>,
    pub replacements: Vec<Replacement>,
    /// Whether the head is tied to the adapter's own embedding, by PEFT's `ensure_weight_tying`.
    pub ensures_tying: bool,
    /// Whether it may have been trained on a model with a language-model head.
    pub may_have_lm_head: bool,
}

/// What an adapter holds for one layer. Its update is `scale · B × A`.
pub(super) struct Module {
    pub path: ModulePath,
    pub layer: Layer,
    pub factors: Factors,
    pub scale: f32,
    /// DoRA's norm for each output.
    pub magnitudes: Option<Part>,
    /// With `lora_bias`: the bias of B.
    pub bias: Option<Part>,
}

/// The adapter's name for a layer.
pub(super) enum ModulePath {
    /// Its path in the model that PEFT wrapped.
    InModel(String),
    /// Its path in one model of a diffusion pipeline.
    InComponent(ComponentPath),
}

/// What the adapter tells of a layer's class, which decides how its weight is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    Embedding,
    /// A linear layer or a convolution.
    Linear,
    /// Either of those, or GPT-2's `Conv1D`. PEFT saves one `fan_in_fan_out` for the whole adapter:
    /// that of the last module that it met.
    Unknown {
        fan_in_fan_out: bool,
    },
}

/// Two factors that agree on their rank: A is `[rank, inputs]`, and B `[outputs, rank]`.
pub(super) struct Factors {
    pub a: Part,
    pub b: Part,
    pub rank: u64,
    pub inputs: u64,
    pub outputs: u64,
}

/// A tensor that the adapter holds whole: a trained bias, a module to save, a targeted embedding.
pub(super) struct Replacement {
    /// Its name in the model that PEFT wrapped.
    pub name: String,
    pub owner: Owner,
    pub part: Part,
}

/// Whose parameter a replacement was, which decides whether it stays tied to others.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// The model's own.
    Model,
    /// That of a layer of the model that also has factors.
    BaseLayer,
    /// That of the copy which PEFT makes of each of `modules_to_save`.
    SavedModule,
}

/// One tensor of the adapter's file.
pub(super) struct Part {
    pub stored_name: String,
    pub shape: Vec<u64>,
    pub elements: u64,
    pub values: View,
}

/// A shape as a matrix. A convolution's further axes flatten into the columns, in its weight as in
/// its factors.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Matrix {
    pub rows: u64,
    pub columns: u64,
}

impl Matrix {
    pub fn of(shape: &[u64]) -> Self {
        Self {
            rows: shape.first().copied().unwrap_or(1),
            columns: shape.iter().skip(1).product(),
        }
    }
}

impl ModulePath {
    /// The path alone, without any component.
    pub fn as_str(&self) -> &str {
        match self {
            Self::InModel(path) | Self::InComponent(ComponentPath { path, .. }) => path,
        }
    }
}

impl Module {
    /// Its update, for a weight that is stored in `orientation`.
    pub fn update(&self, orientation: Orientation) -> LowRankUpdate {
        let Factors {
            rank,
            inputs,
            outputs,
            ..
        } = self.factors;
        let a = self.factors.a.values.clone();
        let b = self.factors.b.values.clone();
        match orientation {
            Orientation::OutputsByInputs => LowRankUpdate {
                left: b,
                right: a,
                rows: outputs,
                rank: rank as usize,
                columns: inputs,
                scale: self.scale,
            },
            Orientation::InputsByOutputs => LowRankUpdate {
                left: view::transposed(a, &[rank, inputs]),
                right: view::transposed(b, &[outputs, rank]),
                rows: inputs,
                rank: rank as usize,
                columns: outputs,
                scale: self.scale,
            },
        }
    }
}

impl Factors {
    /// The shape of their product, for a weight that is stored in `orientation`.
    pub fn product(&self, orientation: Orientation) -> Matrix {
        match orientation {
            Orientation::OutputsByInputs => Matrix {
                rows: self.outputs,
                columns: self.inputs,
            },
            Orientation::InputsByOutputs => Matrix {
                rows: self.inputs,
                columns: self.outputs,
            },
        }
    }
}

impl Replacement {
    /// Whether it is the adapter's own copy, and so is tied to nothing outside its module.
    pub fn is_saved(&self) -> bool {
        self.owner == Owner::SavedModule
    }
}

impl Part {
    pub fn of(tensor: TensorRef) -> Result<Self> {
        let Some(values) = tensor.values() else {
            let cause = format!("stdiff cannot decode its dtype, {}", tensor.dtype());
            let advice = "save the adapter in a float dtype";
            let error = Error::new(ErrorKind::Unsupported, cause, advice);
            return Err(error.of_tensor(tensor.stored_name()));
        };
        Ok(Self {
            stored_name: tensor.stored_name().to_owned(),
            shape: tensor.shape().to_vec(),
            elements: tensor.elements(),
            values: values.clone(),
        })
    }
}
