//! Puts each of an adapter's tensors in its place in the base model, as PEFT's merge would.

use std::sync::Arc;

use super::Adapter;
use super::config::CONFIG_FILE;
use super::lookup::Lookup;
use super::parts::{Module, Parts, Replacement};
use super::views::{LowRankUpdate, Merged, Orientation, Renormalized};
use crate::catalog::TensorDescriptor;
use crate::checkpoint::{Checkpoint, Content, Tensor, TensorRef};
use crate::error::{Error, ErrorKind, Result};
use crate::view::{self, View};

/// `base` with the adapter merged in. `after` tells the dtype of a tensor that the adapter adds.
pub(super) fn merge(
    adapter: &Adapter,
    base: &Checkpoint,
    after: &Checkpoint,
) -> Result<Checkpoint> {
    let parts = Parts::of(&adapter.checkpoint);
    if parts.modules.is_empty() {
        let cause = "it has no lora_A and lora_B tensors";
        let error = Error::new(ErrorKind::Unsupported, cause, "give a PEFT LoRA adapter");
        return Err(error.in_file(adapter.checkpoint.source()));
    }

    let tensors = base.to_tensors();
    let mut merge = Merge {
        adapter,
        lookup: Lookup::new(&tensors),
        tensors,
    };
    let after_tensors = after.to_tensors();
    let after_lookup = Lookup::new(&after_tensors);
    for replacement in &parts.replacements {
        let in_after = after_lookup.find(&replacement.name);
        merge.replace(replacement, in_after.map(|index| &after_tensors[index]))?;
    }

    // A replacement may have added a tensor that a module adapts.
    merge.lookup = Lookup::new(&merge.tensors);
    for (path, module) in &parts.modules {
        merge.add_update(path, module)?;
    }
    base.with_tensors(merge.tensors)
}

/// The base model's tensors, while an adapter is merged into them.
struct Merge<'a> {
    adapter: &'a Adapter,
    tensors: Vec<Tensor>,
    lookup: Lookup,
}

/// A module's two factors, checked against each other: A is `[rank, inputs]`, B `[outputs, rank]`.
struct Factors<'a> {
    a: TensorRef<'a>,
    b: TensorRef<'a>,
    rank: u64,
    inputs: u64,
    outputs: u64,
}

/// A shape as a matrix. A convolution's further axes flatten into the columns, in its weight as in
/// its factors.
#[derive(Clone, Copy, PartialEq)]
struct Matrix {
    rows: u64,
    columns: u64,
}

impl Matrix {
    fn of(shape: &[u64]) -> Self {
        Self {
            rows: shape.first().copied().unwrap_or(1),
            columns: shape.iter().skip(1).product(),
        }
    }
}

impl Merge<'_> {
    /// Puts a whole tensor of the adapter in the place of the base's.
    fn replace(&mut self, replacement: &Replacement, in_after: Option<&Tensor>) -> Result<()> {
        let values = self.values(replacement.tensor)?;
        let mut target = self.lookup.find(&replacement.name);
        if replacement.is_base_layer() {
            // A head that only has factors stays tied to its embedding.
            target = target.or(self.lookup.tied_to(&replacement.name));
        }
        match target {
            Some(index) if self.tensors[index].shape() == replacement.tensor.shape() => {
                change_values(&mut self.tensors[index], |_| values);
            }
            // A grown vocabulary, or another number of labels.
            Some(index) => {
                let replaced = &self.tensors[index];
                let mut resized =
                    self.new_tensor(replacement, replaced.name(), in_after.unwrap_or(replaced))?;
                resized.history.renamed = replaced.history.renamed.clone();
                self.tensors[index] = resized;
            }
            // A new head, or one that is no longer tied.
            None => {
                let Some(dtype_source) = in_after.or(self.tied_embedding(replacement)) else {
                    let cause = format!(
                        "neither checkpoint has a tensor {} for it to replace",
                        replacement.name
                    );
                    return Err(self.misfit(replacement.tensor, cause));
                };
                let added = self.new_tensor(replacement, &replacement.name, dtype_source)?;
                self.tensors.push(added);
            }
        }
        Ok(())
    }

    /// A tensor that the base lacks in this shape. It takes the dtype of `dtype_source`, in which
    /// the merge would store it.
    fn new_tensor(
        &self,
        replacement: &Replacement,
        name: &str,
        dtype_source: &Tensor,
    ) -> Result<Tensor> {
        let values = self.values(replacement.tensor)?;
        let shape = replacement.tensor.shape();
        let is_whole_bytes = dtype_source
            .dtype()
            .bits()
            .is_some_and(|bits| bits >= u8::BITS);
        let dtype = if is_whole_bytes {
            dtype_source.dtype()
        } else {
            values.dtype()
        };
        let bytes = replacement.tensor.elements() * dtype.size() as u64;
        let descriptor = TensorDescriptor::computed(name, dtype.clone(), shape, bytes)?;

        // Without the adapter, a tied head held the embedding's values, and any other nothing.
        let embedding = self
            .tied_embedding(replacement)
            .filter(|embedding| embedding.shape() == shape);
        let unmerged = match embedding.and_then(Tensor::values) {
            Some(embedding) => embedding.clone(),
            None => view::map_floats(values.clone(), |values| values.fill(0.0)),
        };
        let mut tensor = Tensor::new(descriptor, Content::Values(values));
        tensor.history.unmerged = Some(unmerged);
        Ok(tensor)
    }

    fn tied_embedding(&self, replacement: &Replacement) -> Option<&Tensor> {
        Some(&self.tensors[self.lookup.tied_to(&replacement.name)?])
    }

    /// Adds the product of a module's factors to the weight of the module at `path`.
    fn add_update(&mut self, path: &str, module: &Module) -> Result<()> {
        let factors = self.factors(path, module)?;
        let name = format!("{path}.weight");
        let Some(target) = self.lookup.find(&name).or(self.lookup.tied_to(&name)) else {
            return Err(self.misfit(factors.a, format!("BEFORE has no tensor {name}")));
        };
        let orientation = match module.embedding_a {
            Some(_) => Orientation::InputsByOutputs,
            None => self.orientation(path, &factors, &self.tensors[target]),
        };
        let scale = self.adapter.config.scale(path);
        let update = self.update(&factors, orientation, scale, &self.tensors[target])?;
        let magnitudes = self.magnitudes(module, &factors)?;

        change_values(&mut self.tensors[target], |base| {
            let merged = Merged::new(base, update);
            match magnitudes {
                Some(magnitudes) => Arc::new(Renormalized::new(merged, magnitudes, orientation)),
                None => Arc::new(merged),
            }
        });
        if let Some(bias) = module.bias {
            self.add_bias(path, bias, scale)?;
        }
        Ok(())
    }

    /// A module's factors, if they agree with each other and with the config.
    fn factors<'m>(&self, path: &str, module: &Module<'m>) -> Result<Factors<'m>> {
        let of_linear = module.a.zip(module.b);
        let of_embedding = module.embedding_a.zip(module.embedding_b);
        let Some((a, b)) = of_linear.or(of_embedding) else {
            return Err(self.misfit(module.any, "its module lacks lora_A or lora_B"));
        };
        if self.adapter.config.dora != module.magnitudes.is_some() {
            return Err(self.misfit(
                a,
                "use_dora and its module's lora_magnitude_vector disagree",
            ));
        }
        let Matrix {
            rows: rank,
            columns: inputs,
        } = Matrix::of(a.shape());
        let Matrix {
            rows: outputs,
            columns: rank_of_b,
        } = Matrix::of(b.shape());
        let stated = self.adapter.config.rank(path);
        if rank != rank_of_b || rank as f64 != stated {
            let cause = format!(
                "its rank is {rank}, lora_B's is {rank_of_b}, and {CONFIG_FILE} says {stated}"
            );
            return Err(self.misfit(a, cause));
        }
        Ok(Factors {
            a,
            b,
            rank,
            inputs,
            outputs,
        })
    }

    /// How the weight of the module at `path` is stored.
    ///
    /// Its shape tells, unless it is square. PEFT saves one `fan_in_fan_out` for all modules, which
    /// does not hold for a head, and may be false though GPT-2's Conv1D layers are targeted.
    fn orientation(&self, path: &str, factors: &Factors, weight: &Tensor) -> Orientation {
        let inputs_first = if factors.inputs != factors.outputs {
            Matrix::of(weight.shape()).rows == factors.inputs
        } else {
            let is_tied = self.lookup.find(&format!("{path}.weight")).is_none();
            let is_head = is_tied || path.ends_with("lm_head");
            self.is_gpt2_projection(path, factors.inputs)
                || (self.adapter.config.fan_in_fan_out && !is_head)
        };
        if inputs_first {
            Orientation::InputsByOutputs
        } else {
            Orientation::OutputsByInputs
        }
    }

    /// Whether this is GPT-2's square Conv1D, which is known by the fused Q, K and V beside it.
    fn is_gpt2_projection(&self, path: &str, width: u64) -> bool {
        if !path.ends_with(".attn.c_proj") {
            return false;
        }
        let fused_name = format!("{}.weight", path.replace("c_proj", "c_attn"));
        let Some(fused) = self.lookup.find(&fused_name) else {
            return false;
        };
        Matrix::of(self.tensors[fused].shape())
            == Matrix {
                rows: width,
                columns: 3 * width,
            }
    }

    /// The factors' product in the orientation of `weight`, if it has that weight's shape.
    fn update(
        &self,
        factors: &Factors,
        orientation: Orientation,
        scale: f32,
        weight: &Tensor,
    ) -> Result<LowRankUpdate> {
        let Factors {
            rank,
            inputs,
            outputs,
            ..
        } = *factors;
        let a = self.values(factors.a)?;
        let b = self.values(factors.b)?;
        let update = match orientation {
            Orientation::OutputsByInputs => LowRankUpdate {
                left: b,
                right: a,
                rows: outputs,
                rank: rank as usize,
                columns: inputs,
                scale,
            },
            Orientation::InputsByOutputs => LowRankUpdate {
                left: view::transposed(a, &[rank, inputs]),
                right: view::transposed(b, &[outputs, rank]),
                rows: inputs,
                rank: rank as usize,
                columns: outputs,
                scale,
            },
        };
        let stored = Matrix::of(weight.shape());
        if stored.rows != update.rows || stored.columns != update.columns {
            let cause = format!(
                "its update is [{outputs}, {inputs}], and {} is {:?}",
                weight.stored_name(),
                weight.shape()
            );
            return Err(self.misfit(factors.a, cause));
        }
        Ok(update)
    }

    fn magnitudes(&self, module: &Module, factors: &Factors) -> Result<Option<View>> {
        let Some(magnitudes) = module.magnitudes else {
            return Ok(None);
        };
        if magnitudes.elements() != factors.outputs {
            return Err(self.misfit(
                magnitudes,
                format!("it should have {} values", factors.outputs),
            ));
        }
        self.values(magnitudes).map(Some)
    }

    /// `lora_bias` adds `scale · lora_B.bias`, which is an update of rank one to a single row.
    fn add_bias(&mut self, path: &str, bias: TensorRef, scale: f32) -> Result<()> {
        let found = self.lookup.find(&format!("{path}.bias"));
        let Some(target) = found.filter(|&index| self.tensors[index].shape() == bias.shape())
        else {
            return Err(self.misfit(bias, "BEFORE has no such bias"));
        };
        let values = self.values(bias)?;
        let update = LowRankUpdate {
            left: view::map_floats(values.clone(), |one| one.fill(1.0)),
            right: values,
            rows: 1,
            rank: 1,
            columns: bias.elements(),
            scale,
        };
        change_values(&mut self.tensors[target], |base| {
            Arc::new(Merged::new(base, update))
        });
        Ok(())
    }

    /// The values of one of the adapter's tensors.
    fn values(&self, tensor: TensorRef) -> Result<View> {
        match tensor.values() {
            Some(values) => Ok(values.clone()),
            None => Err(self.misfit(
                tensor,
                format!("stdiff cannot decode its dtype, {}", tensor.dtype()),
            )),
        }
    }

    /// The error for a tensor of the adapter that has no place in the base.
    fn misfit(&self, tensor: TensorRef, cause: impl Into<String>) -> Error {
        let advice = "check that BEFORE is the model that this adapter was trained on";
        Error::usage(cause, advice)
            .of_tensor(tensor.stored_name())
            .in_file(self.adapter.checkpoint.source())
    }
}

/// Gives a tensor of the base its merged values. One that cannot be decoded is not compared.
///
/// The merged values are not rounded, and may be wider than the descriptor's dtype. They are rounded
/// to AFTER's dtype when the pair is lined up.
fn change_values(tensor: &mut Tensor, change: impl FnOnce(View) -> View) {
    let Some(values) = tensor.values().cloned() else {
        let reason = format!("an adapter cannot be merged into {}", tensor.dtype());
        tensor.content = Content::Unknown(reason.into());
        return;
    };
    tensor.history.unmerged.get_or_insert(values.clone());
    tensor.content = Content::Values(change(values));
}
