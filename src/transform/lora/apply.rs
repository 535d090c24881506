//! Puts each of an adapter's tensors in its place in the base.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::merged::{Merged, Normed};
use super::places::Places;
use super::{Adapter, CONFIG};
use crate::catalog::TensorDescriptor;
use crate::checkpoint::{Content, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::text::plural;
use crate::view::{self, Memo, View};

const PREFIX: &str = "base_model.model.";
/// The endings of an adapter's own tensors, in the order of [`Module`]'s slots.
const PARTS: [&str; 6] = [
    ".lora_A.weight",
    ".lora_B.weight",
    ".lora_embedding_A",
    ".lora_embedding_B",
    ".lora_magnitude_vector",
    ".lora_B.bias",
];

type Module<'a> = [Option<&'a Tensor>; 6];

impl Adapter {
    fn misfit(&self, tensor: &Tensor, cause: String) -> Error {
        let advice = "check that BEFORE is the model that this adapter was trained on";
        Error::new(ErrorKind::Usage, cause, advice)
            .of_tensor(tensor.name())
            .in_file(self.checkpoint.source())
    }

    fn values(&self, tensor: &Tensor) -> Result<View> {
        tensor.values().cloned().ok_or_else(|| {
            self.misfit(
                tensor,
                format!("stdiff cannot decode its dtype, {}", tensor.dtype()),
            )
        })
    }

    /// Replaces each tensor of `base` that the adapter touches by its merge. Returns a note on what was done.
    pub(crate) fn merge_into(&self, base: &mut Vec<Tensor>, after: &[Tensor]) -> Result<String> {
        let (mut modules, mut whole) = (BTreeMap::<&str, Module>::new(), Vec::new());
        for tensor in self.checkpoint.tensors() {
            let name = tensor.name().strip_prefix(PREFIX).unwrap_or(tensor.name());
            let name = name
                .strip_suffix(".weight")
                .filter(|name| name.ends_with(PARTS[4]))
                .unwrap_or(name);
            match PARTS
                .iter()
                .enumerate()
                .find_map(|(slot, part)| Some((slot, name.strip_suffix(part)?)))
            {
                Some((slot, module)) => modules.entry(module).or_default()[slot] = Some(tensor),
                None => whole.push((name.replace(".base_layer.", "."), tensor)),
            }
        }
        if modules.is_empty() {
            let cause = "it has no lora_A and lora_B tensors";
            return Err(
                Error::new(ErrorKind::Unsupported, cause, "give a PEFT LoRA adapter")
                    .in_file(self.checkpoint.source()),
            );
        }
        let (places, theirs) = (Places::new(base), Places::new(after));
        for (name, tensor) in whole {
            self.replace(
                base,
                &places,
                &name,
                tensor,
                theirs.find(&name).map(|at| &after[at]),
            )?;
        }
        let places = Places::new(base);
        for (module, parts) in &modules {
            self.merge_module(base, &places, module, parts)?;
        }
        let touched = base
            .iter()
            .filter(|tensor| tensor.unmerged.is_some())
            .count();
        Ok(format!(
            "\"{}\" was merged into {} of BEFORE",
            self.checkpoint.source(),
            plural(touched, "tensor")
        ))
    }

    /// A tensor that the adapter holds whole: a trained bias, a module to save, a targeted embedding.
    fn replace(
        &self,
        base: &mut Vec<Tensor>,
        places: &Places,
        name: &str,
        tensor: &Tensor,
        in_after: Option<&Tensor>,
    ) -> Result<()> {
        let (values, tied) = (self.values(tensor)?, places.tied_to(name));
        let still_tied = tied.filter(|_| tensor.name().contains(".base_layer."));
        let found = places.find(name).or(still_tied);
        if let Some(target) = found
            .map(|at| &mut base[at])
            .filter(|target| target.shape() == tensor.shape())
        {
            return self.update(target, |_| Ok(values));
        }
        // What the base lacks, or has in another size, is a new head, an untied one or a grown vocabulary.
        let Some(model) = in_after.or(found.or(tied).map(|at| &base[at])) else {
            return Err(self.misfit(
                tensor,
                format!("neither checkpoint has a tensor {name} for it to replace"),
            ));
        };
        let dtype = Some(model.dtype())
            .filter(|dtype| dtype.bits().is_some_and(|bits| bits >= 8))
            .unwrap_or(values.dtype())
            .clone();
        let (name, bytes) = (
            found.map_or(name, |at| base[at].name()),
            tensor.descriptor.elements() * dtype.size() as u64,
        );
        let descriptor = TensorDescriptor::computed(name, dtype, tensor.shape(), bytes)?;
        let before = tied
            .map(|at| &base[at])
            .filter(|twin| twin.shape() == tensor.shape())
            .and_then(Tensor::values)
            .cloned();
        let nothing = || view::map_floats(values.clone(), |values| values.fill(0.0));
        let new = Tensor {
            unmerged: Some(before.unwrap_or_else(nothing)),
            ..Tensor::new(descriptor, Content::Values(values))
        };
        match found {
            Some(at) => base[at] = new,
            None => base.push(new),
        }
        Ok(())
    }

    /// A tensor that cannot be decoded stays as it is, and so is not compared.
    fn update(&self, target: &mut Tensor, change: impl FnOnce(View) -> Result<View>) -> Result<()> {
        match target.values().cloned() {
            Some(values) => {
                target.unmerged.get_or_insert(values.clone());
                target.content = Content::Values(change(values)?);
            }
            None => {
                target.content = Content::Unknown(
                    format!("an adapter cannot be merged into {}", target.dtype()).into(),
                )
            }
        }
        Ok(())
    }

    fn merge_module(
        &self,
        base: &mut [Tensor],
        places: &Places,
        module: &str,
        parts: &Module,
    ) -> Result<()> {
        let &[a, b, embedding_a, embedding_b, magnitudes, bias] = parts;
        let any = parts.iter().flatten().next().expect("a module has a part");
        let (a, b) = a
            .zip(b)
            .or(embedding_a.zip(embedding_b))
            .ok_or_else(|| self.misfit(any, "its module lacks lora_A or lora_B".into()))?;
        if self.config.dora != magnitudes.is_some() {
            return Err(self.misfit(
                any,
                "use_dora and its module's lora_magnitude_vector disagree".into(),
            ));
        }
        let name = format!("{module}.weight");
        let target = places
            .find(&name)
            .or(places.tied_to(&name))
            .ok_or_else(|| self.misfit(a, format!("BEFORE has no tensor {name}")))?;
        let (stated, scale) = self.config.rank_and_scale(module);
        // A convolution's factors have further axes, which flatten as the weight's do.
        let flat = |shape: &[u64]| {
            (
                shape.first().copied().unwrap_or(1),
                shape.iter().skip(1).product::<u64>(),
            )
        };
        let ((rank, inputs), (outputs, inner), stored) =
            (flat(a.shape()), flat(b.shape()), flat(base[target].shape()));
        if rank != inner || rank as f64 != stated {
            return Err(self.misfit(
                a,
                format!("its rank is {rank}, lora_B's is {inner}, and {CONFIG} says {stated}"),
            ));
        }
        // PEFT saves one flag for all modules. Where the shape cannot tell, GPT-2's Conv1D layers are known by name.
        let conv1d = module.ends_with(".attn.c_proj")
            && places
                .find(&name.replace("c_proj", "c_attn"))
                .is_some_and(|at| flat(base[at].shape()) == (inputs, 3 * inputs));
        let is_head = places.find(&name).is_none() || module.ends_with("lm_head");
        let turned = embedding_a.is_some()
            || if inputs == outputs {
                conv1d || (self.config.fan_in_fan_out && !is_head)
            } else {
                stored.0 == inputs
            };
        let (rows, columns) = if turned {
            (inputs, outputs)
        } else {
            (outputs, inputs)
        };
        if stored != (rows, columns) {
            return Err(self.misfit(
                a,
                format!(
                    "its update is [{outputs}, {inputs}], and {} is {:?}",
                    base[target].name(),
                    base[target].shape()
                ),
            ));
        }
        if let Some(magnitudes) =
            magnitudes.filter(|magnitudes| magnitudes.descriptor.elements() != outputs)
        {
            return Err(self.misfit(magnitudes, format!("it should have {outputs} values")));
        }
        let (a, b) = (self.values(a)?, self.values(b)?);
        let (left, right) = if turned {
            (
                view::transposed(a, &[rank, inputs]),
                view::transposed(b, &[outputs, rank]),
            )
        } else {
            (b, a)
        };
        self.update(&mut base[target], |base| {
            let merged = Merged {
                base,
                left,
                right,
                rows,
                rank: rank as usize,
                columns,
                scale,
                held: Memo::new(),
            };
            Ok(match magnitudes {
                Some(magnitudes) => Arc::new(Normed {
                    merged,
                    magnitudes: self.values(magnitudes)?,
                    by_column: turned,
                    factors: Default::default(),
                }),
                None => Arc::new(merged),
            })
        })?;
        bias.map_or(Ok(()), |bias| {
            self.merge_bias(base, places.find(&format!("{module}.bias")), bias, scale)
        })
    }

    /// `lora_bias` adds `scale · lora_B.bias`, which is an update of rank one to a row.
    fn merge_bias(
        &self,
        base: &mut [Tensor],
        target: Option<usize>,
        bias: &Tensor,
        scale: f32,
    ) -> Result<()> {
        let target = target
            .filter(|&at| base[at].shape() == bias.shape())
            .ok_or_else(|| self.misfit(bias, "BEFORE has no such bias".into()))?;
        let (right, columns) = (self.values(bias)?, bias.descriptor.elements());
        let left = view::map_floats(right.clone(), |one| one.fill(1.0));
        self.update(&mut base[target], |base| {
            Ok(Arc::new(Merged {
                base,
                left,
                right,
                rows: 1,
                rank: 1,
                columns,
                scale,
                held: Memo::new(),
            }))
        })
    }
}
