//! Sorts an adapter's tensors into modules by the ends of their names, and checks each module.

use std::collections::BTreeMap;

use super::config::Config;
use crate::checkpoint::TensorRef;
use crate::error::{Error, ErrorKind, Result};
use crate::transform::lora::module::{Factors, Matrix, Part};

/// What a tensor is to its module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    A,
    B,
    EmbeddingA,
    EmbeddingB,
    Magnitudes,
    Bias,
    Alpha,
}

/// The end of a tensor's name, after its module's.
pub(super) struct Suffix {
    text: &'static str,
    role: Role,
}

const fn suffix(text: &'static str, role: Role) -> Suffix {
    Suffix { text, role }
}

pub(super) const PEFT_SUFFIXES: &[Suffix] = &[
    suffix(".lora_A.weight", Role::A),
    suffix(".lora_B.weight", Role::B),
    suffix(".lora_embedding_A", Role::EmbeddingA),
    suffix(".lora_embedding_B", Role::EmbeddingB),
    suffix(".lora_magnitude_vector", Role::Magnitudes),
    suffix(".lora_magnitude_vector.weight", Role::Magnitudes),
    suffix(".lora_B.bias", Role::Bias),
];

pub(super) const OTHER_SUFFIXES: &[Suffix] = &[
    // kohya and ComfyUI.
    suffix(".lora_down.weight", Role::A),
    suffix(".lora_up.weight", Role::B),
    suffix(".alpha", Role::Alpha),
    // diffusers: for a UNet, for a text encoder, and for an attention processor.
    suffix(".lora.down.weight", Role::A),
    suffix(".lora.up.weight", Role::B),
    suffix(".lora_linear_layer.down.weight", Role::A),
    suffix(".lora_linear_layer.up.weight", Role::B),
    suffix("_lora.down.weight", Role::A),
    suffix("_lora.up.weight", Role::B),
];

/// A tensor's name, taken apart.
pub(super) struct Key<'a> {
    pub module: &'a str,
    pub role: Role,
}

impl<'a> Key<'a> {
    pub fn parse(name: &'a str, suffixes: &[Suffix]) -> Option<Self> {
        suffixes.iter().find_map(|suffix| {
            Some(Self {
                module: name.strip_suffix(suffix.text)?,
                role: suffix.role,
            })
        })
    }
}

pub(super) fn is_foreign_to_peft(name: &str) -> bool {
    Key::parse(name, OTHER_SUFFIXES).is_some()
}

/// The tensors of each module, by the module's name.
#[derive(Default)]
pub(super) struct Sorted<'a> {
    pub modules: BTreeMap<&'a str, Parts<'a>>,
}

impl<'a> Sorted<'a> {
    pub fn add(&mut self, key: &Key<'a>, tensor: TensorRef<'a>) -> Result<()> {
        let parts = self.modules.entry(key.module).or_insert(Parts {
            first: tensor,
            by_role: BTreeMap::new(),
        });
        match parts.by_role.insert(key.role, tensor) {
            Some(other) => Err(parts.invalid(format!(
                "its module has one part twice, as {} and as {}",
                other.stored_name(),
                tensor.stored_name()
            ))),
            None => Ok(()),
        }
    }
}

/// The tensors of one module.
pub(super) struct Parts<'a> {
    /// For an error to name.
    first: TensorRef<'a>,
    by_role: BTreeMap<Role, TensorRef<'a>>,
}

impl Parts<'_> {
    pub fn has(&self, role: Role) -> bool {
        self.by_role.contains_key(&role)
    }

    pub fn get(&self, role: Role) -> Result<Option<Part>> {
        self.by_role.get(&role).copied().map(Part::of).transpose()
    }

    pub fn is_embedding(&self) -> bool {
        self.has(Role::EmbeddingA) || self.has(Role::EmbeddingB)
    }

    /// Its two factors, if they agree with each other.
    pub fn factors(&self) -> Result<Factors> {
        let pair = if !self.is_embedding() {
            self.get(Role::A)?.zip(self.get(Role::B)?)
        } else if self.has(Role::A) || self.has(Role::B) {
            return Err(self.invalid("its module has factors for two kinds of layer"));
        } else {
            self.get(Role::EmbeddingA)?.zip(self.get(Role::EmbeddingB)?)
        };
        let Some((a, b)) = pair else {
            return Err(
                self.invalid("its module lacks lora_A or lora_B, the down or the up factor")
            );
        };
        let down = Matrix::of(&a.shape);
        let up = Matrix::of(&b.shape);
        if down.rows != up.columns || down.rows == 0 {
            return Err(self.invalid(format!(
                "its module's factors are {:?} and {:?}, which share no rank",
                a.shape, b.shape
            )));
        }
        Ok(Factors {
            a,
            b,
            rank: down.rows,
            inputs: down.columns,
            outputs: up.rows,
        })
    }

    /// DoRA's norms, if it has one for each output.
    pub fn magnitudes(&self, factors: &Factors) -> Result<Option<Part>> {
        let magnitudes = self.get(Role::Magnitudes)?;
        if let Some(magnitudes) = &magnitudes
            && magnitudes.elements != factors.outputs
        {
            let error = Error::invalid(format!("it should have {} values", factors.outputs));
            return Err(error.of_tensor(&magnitudes.stored_name));
        }
        Ok(magnitudes)
    }

    /// The scale that `config` gives the module at `path`, if the config describes these tensors.
    pub fn configured_scale(&self, config: &Config, path: &str, factors: &Factors) -> Result<f32> {
        let stated = config.rank(path);
        let cause = if config.dora != self.has(Role::Magnitudes) {
            "use_dora and its module's lora_magnitude_vector disagree".to_owned()
        } else if factors.rank as f64 != stated {
            format!("its rank is {}, and the config says {stated}", factors.rank)
        } else {
            return Ok(config.scale(path));
        };
        let advice = "check that the config was saved with these weights";
        Err(Error::usage(cause, advice).of_tensor(&factors.a.stored_name))
    }

    pub fn invalid(&self, cause: impl Into<String>) -> Error {
        Error::invalid(cause).of_tensor(self.first.stored_name())
    }
}

/// The error for a tensor that has no role that we know. A merge without it would be another merge.
pub(super) fn not_understood(tensor: TensorRef) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "stdiff cannot apply this part of an adapter",
        "merge it with the library that wrote it, and compare that result without --lora",
    )
    .of_tensor(tensor.stored_name())
}
