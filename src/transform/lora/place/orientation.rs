//! Which way round the weight of each adapted layer is stored.
//!
//! PEFT goes by the layer's class, which no file records. A weight's shape tells, unless it is square.

use super::lookup::Lookup;
use crate::checkpoint::Tensor;
use crate::names::roles;
use crate::transform::lora::module::{Layer, Matrix, Module};
use crate::transform::lora::views::Orientation;

/// The names of GPT-2's `Conv1D` layers. Other models use them for linear ones.
const CONV1D_NAMES: &[&str] = &["c_attn", "q_attn", "c_proj", "c_fc"];

/// The usual names of layers that are linear in every model of transformers and diffusers.
const LINEAR_NAMES: &[&str] = &[
    "q_proj",
    "k_proj",
    "v_proj",
    "o_proj",
    "out_proj",
    "gate_proj",
    "up_proj",
    "down_proj",
    "query",
    "key",
    "value",
    "dense",
    "to_q",
    "to_k",
    "to_v",
];

/// The fused Q, K and V of a block of GPT-2, which is never square and so shows the block's class.
const FUSED_ATTENTION: &str = "attn.c_attn.weight";

/// A module, with the weight that it adapts.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub module: &'a Module,
    pub weight: &'a Tensor,
}

/// What the base and the adapter show of the classes of the model's layers.
pub(super) struct Evidence<'a> {
    base: &'a Lookup<'a>,
    has_gpt2_blocks: bool,
    /// The orientations that shapes prove among the adapter's targets, but for embeddings and heads.
    proven: Vec<Orientation>,
    /// Whether all targets but embeddings have one name, and so the class of the last of them.
    are_targets_alike: bool,
}

impl<'a> Evidence<'a> {
    pub fn gather(base: &'a Lookup<'a>, targets: &[Target]) -> Self {
        let mut proven = Vec::new();
        let mut names = Vec::new();
        for target in targets {
            if target.module.layer == Layer::Embedding {
                continue;
            }
            names.push(target.layer_name());
            if let Some(orientation) = target.by_shape()
                && !target.is_head()
                && !proven.contains(&orientation)
            {
                proven.push(orientation);
            }
        }
        let is_gpt2_attention = |tensor: &Tensor| {
            tensor.name().ends_with(FUSED_ATTENTION)
                && of_fused_attention(tensor) == Some(Orientation::InputsByOutputs)
        };
        Self {
            base,
            has_gpt2_blocks: base.tensors.iter().any(is_gpt2_attention),
            proven,
            are_targets_alike: names.iter().all(|name| *name == names[0]),
        }
    }

    /// `None` if nothing tells.
    pub fn orientation(&self, target: Target) -> Option<Orientation> {
        match target.module.layer {
            Layer::Embedding => Some(Orientation::InputsByOutputs),
            Layer::Linear => self.by_block(target).or(Some(Orientation::OutputsByInputs)),
            Layer::Unknown { fan_in_fan_out } => {
                let flagged = if fan_in_fan_out {
                    Orientation::InputsByOutputs
                } else {
                    Orientation::OutputsByInputs
                };
                target
                    .by_shape()
                    .or_else(|| self.by_block(target))
                    .or_else(|| self.by_name(target))
                    .or_else(|| self.is_flag_credible(target, flagged).then_some(flagged))
            }
        }
    }

    /// A layer with one of GPT-2's names is of the class of its block's fused attention.
    fn by_block(&self, target: Target) -> Option<Orientation> {
        if !target.has_conv1d_name() {
            return None;
        }
        // The weight is `BLOCK.attn.c_proj.weight`, `BLOCK.mlp.c_fc.weight` or the like.
        let name = target.weight.name();
        let end_of_block = name.rmatch_indices(['.', '/']).nth(2);
        let block = end_of_block.map_or("", |(end, _)| &name[..=end]);
        of_fused_attention(self.base.tensor(&format!("{block}{FUSED_ATTENTION}"))?)
    }

    fn by_name(&self, target: Target) -> Option<Orientation> {
        let is_linear = target.is_head()
            || LINEAR_NAMES.contains(&target.layer_name())
            || (self.has_gpt2_blocks && !target.has_conv1d_name());
        is_linear.then_some(Orientation::OutputsByInputs)
    }

    /// Whether `fan_in_fan_out`, which is one module's, holds for this one too.
    fn is_flag_credible(&self, target: Target, flagged: Orientation) -> bool {
        if !self.proven.is_empty() {
            return self.proven == [flagged];
        }
        let hints_at_conv1d = flagged == Orientation::InputsByOutputs || target.has_conv1d_name();
        self.are_targets_alike || !hints_at_conv1d
    }
}

impl<'a> Target<'a> {
    /// `None` for a square matrix. Where neither orientation fits, it is the usual one.
    fn by_shape(self) -> Option<Orientation> {
        let factors = &self.module.factors;
        let is_matrix = self.weight.shape().len() == 2;
        let transposed = factors.product(Orientation::InputsByOutputs);
        if !is_matrix || Matrix::of(self.weight.shape()) != transposed {
            return Some(Orientation::OutputsByInputs);
        }
        (factors.inputs != factors.outputs).then_some(Orientation::InputsByOutputs)
    }

    fn layer_name(self) -> &'a str {
        let path = self.module.path.as_str();
        path.rsplit('.').next().unwrap_or(path)
    }

    fn has_conv1d_name(self) -> bool {
        CONV1D_NAMES.contains(&self.layer_name())
    }

    fn is_head(self) -> bool {
        roles::is_head(&format!("{}.weight", self.module.path.as_str()))
    }
}

/// It has more outputs than inputs: three times as many, unless heads share their keys.
fn of_fused_attention(weight: &Tensor) -> Option<Orientation> {
    match *weight.shape() {
        [rows, columns] if rows.checked_mul(3) == Some(columns) => {
            Some(Orientation::InputsByOutputs)
        }
        [rows, columns] if rows > columns => Some(Orientation::OutputsByInputs),
        _ => None,
    }
}
