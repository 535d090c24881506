//! The weight that each module's update is added to.

use super::lookup::{Found, Lookup};
use super::orientation::{Evidence, Target};
use super::pipeline::Pipeline;
use super::{Claims, ambiguous, misfit, ties};
use crate::checkpoint::Tensor;
use crate::error::{Error, ErrorKind, Result};
use crate::transform::lora::module::{Layer, Matrix, Module, ModulePath};
use crate::transform::lora::views::Orientation;

/// A module, with the indexes of the tensors that it changes. Their shapes fit it.
pub(in crate::transform::lora) struct Update<'a> {
    pub module: &'a Module,
    pub weight: usize,
    pub orientation: Orientation,
    /// Set if the module has a bias.
    pub bias: Option<usize>,
}

/// The place of each module, in the order in which PEFT merges them.
pub(in crate::transform::lora) fn updates<'a>(
    modules: &'a [Module],
    tensors: &[Tensor],
) -> Result<Vec<Update<'a>>> {
    let base = Lookup::new(tensors);
    let weights = Weights::new(&base, modules);
    let mut claims = Claims::default();
    let mut indexes = Vec::new();
    let mut targets = Vec::new();
    for module in modules {
        let index = weights.require(module, &mut claims)?;
        indexes.push(index);
        targets.push(Target {
            module,
            weight: &tensors[index],
        });
    }

    let evidence = Evidence::gather(&base, &targets);
    let mut updates = Vec::new();
    for (position, module) in modules.iter().enumerate() {
        let target = targets[position];
        updates.push(Update {
            module,
            weight: indexes[position],
            orientation: fitting_orientation(target, &evidence)?,
            bias: find_bias(target, &base)?,
        });
    }
    // With DoRA, it matters that an embedding is merged before the head that is tied to it.
    updates.sort_by_key(|update| update.module.layer != Layer::Embedding);
    Ok(updates)
}

/// The base's weights, by a module's path in any dialect.
pub(super) struct Weights<'a> {
    base: &'a Lookup<'a>,
    pipeline: Pipeline<'a>,
}

impl<'a> Weights<'a> {
    pub fn new(base: &'a Lookup<'a>, modules: &[Module]) -> Self {
        Self {
            base,
            pipeline: Pipeline::new(base.tensors, modules),
        }
    }

    /// The weight that is stored under the module's name.
    pub fn find(&self, module: &Module) -> Found {
        match &module.path {
            ModulePath::InModel(path) => self.base.find(&format!("{path}.weight")),
            ModulePath::InComponent(path) => self.pipeline.find_weight(path),
        }
    }

    /// As [`Self::find`], or else the weight that the module's is tied to.
    fn require<'m>(&self, module: &'m Module, claims: &mut Claims<'m>) -> Result<usize> {
        let part = &module.factors.a;
        let tensors = self.base.tensors;
        match (self.find(module), &module.path) {
            (Found::One(index), _) => {
                claims.claim(part, index, self.base)?;
                Ok(index)
            }
            (Found::Several { first, second }, _) => {
                Err(ambiguous(part, &tensors[first], &tensors[second]))
            }
            (Found::Nothing, ModulePath::InModel(path)) => {
                let name = format!("{path}.weight");
                ties::embedding_tied_to(&name, self.base)
                    .ok_or_else(|| misfit(part, format!("BEFORE has no tensor {name}")))
            }
            (Found::Nothing, ModulePath::InComponent(path)) => {
                let cause = format!(
                    "BEFORE has no weight for {} under {}",
                    path.path,
                    path.component.in_checkpoint.join(" or ")
                );
                Err(misfit(part, cause))
            }
        }
    }
}

fn fitting_orientation(target: Target, evidence: &Evidence) -> Result<Orientation> {
    let factors = &target.module.factors;
    let name = target.weight.stored_name();
    let Some(orientation) = evidence.orientation(target) else {
        let cause = format!(
            "{name} is square, and nothing tells whether it is stored transposed, as a Conv1D is"
        );
        let advice = "merge it with PEFT, and compare that result without --lora";
        let error = Error::new(ErrorKind::Ambiguous, cause, advice);
        return Err(error.of_tensor(&factors.a.stored_name));
    };
    if Matrix::of(target.weight.shape()) != factors.product(orientation) {
        let cause = format!(
            "its update is [{}, {}], and {name} is {:?}",
            factors.outputs,
            factors.inputs,
            target.weight.shape()
        );
        return Err(misfit(&factors.a, cause));
    }
    Ok(orientation)
}

fn find_bias(target: Target, base: &Lookup) -> Result<Option<usize>> {
    let Some(bias) = &target.module.bias else {
        return Ok(None);
    };
    // A tied head's weight is under another path than its bias.
    let path = match &target.module.path {
        ModulePath::InModel(path) => path,
        ModulePath::InComponent(_) => target.weight.name().trim_end_matches(".weight"),
    };
    let name = format!("{path}.bias");
    let found = base.find(&name).or_else(|| {
        ties::other_name_of_bias(&name).map_or(Found::Nothing, |other| base.find(&other))
    });
    match found {
        Found::One(index) if base.tensors[index].shape() == bias.shape => Ok(Some(index)),
        _ => Err(misfit(bias, "BEFORE has no such bias")),
    }
}
