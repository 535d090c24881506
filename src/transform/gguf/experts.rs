//! Mixtures of experts. GGUF stacks each of an expert's three matrices along a new first axis.
//!
//! Most Hugging Face checkpoints have a tensor for each matrix of each expert, and a stack is then
//! cut up, so that one bad expert cannot hide among hundreds. The others have two stacks:
//! `down_proj`, and `gate_up_proj`, in which each expert's gate rows are followed by its up rows.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::architectures::ExpertNames;
use super::mapping::Mapping;
use super::names::GgufName;
use super::reshape;
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Renamer, Tensor};
use crate::error::{Error, Result};
use crate::view::{self, Shaped};

const GATE: &str = "ffn_gate_exps";
const UP: &str = "ffn_up_exps";
const DOWN: &str = "ffn_down_exps";
/// What `--fuse-gate-up-exps` writes in place of the first two.
const GATE_UP: &str = "ffn_gate_up_exps";

const STACKED_GATE_UP: &str = "gate_up_proj";
const STACKED_DOWN: &str = "down_proj";

/// A few bytes of header can claim any number of experts, and each takes memory. This is the
/// number of tensors that one file may have.
const MAX_MATRICES: u64 = 200_000;

/// Gives the stacks of experts the form and the names that the other side has them in.
pub(super) fn line_up(tensors: Vec<Tensor>, mapping: &mut Mapping) -> Result<Vec<Tensor>> {
    let Some(names) = mapping.architecture.experts else {
        return Ok(tensors);
    };
    let mut experts = Experts {
        names,
        mapping,
        matrices_left: MAX_MATRICES,
    };
    let mut result = Vec::new();
    for tensor in experts.join_gates_with_ups(tensors)? {
        result.extend(experts.line_up(tensor)?);
    }
    Ok(result)
}

/// Which of each expert's matrices a GGUF tensor holds.
#[derive(Clone, Copy)]
enum StackKind {
    Gate,
    Up,
    Down,
    GateUp,
}

impl StackKind {
    fn of_module(module: &str) -> Option<Self> {
        match module {
            GATE => Some(Self::Gate),
            UP => Some(Self::Up),
            DOWN => Some(Self::Down),
            GATE_UP => Some(Self::GateUp),
            _ => None,
        }
    }

    /// The Hugging Face names of those matrices, in the order of their rows.
    fn matrices(self, names: ExpertNames) -> Vec<&'static str> {
        match self {
            Self::Gate => vec![names.gate],
            Self::Up => vec![names.up],
            Self::Down => vec![names.down],
            Self::GateUp => vec![names.gate, names.up],
        }
    }

    /// The stack that holds them in a Hugging Face checkpoint that has stacks.
    fn stacked_name(self) -> &'static str {
        match self {
            Self::Down => STACKED_DOWN,
            Self::Gate | Self::Up | Self::GateUp => STACKED_GATE_UP,
        }
    }

    /// `None` if there are none, or if an expert's rows cannot be halved for its gate and its up.
    fn count_experts(self, shape: &[u64]) -> Option<u64> {
        let (&experts, expert_shape) = shape.split_first()?;
        if matches!(self, Self::GateUp) && !expert_shape.first()?.is_multiple_of(2) {
            return None;
        }
        (experts > 0).then_some(experts)
    }
}

struct Experts<'a, 'b> {
    names: ExpertNames,
    mapping: &'a mut Mapping<'b>,
    matrices_left: u64,
}

impl Experts<'_, '_> {
    /// The Hugging Face name of `path` within a block's list of experts.
    fn name_in(&self, block: &str, path: &str) -> String {
        let path = format!("{}.{path}", self.names.list);
        self.mapping.prefixes.in_block(block, &path)
    }

    /// The name of the other side's stack, if it has one for this GGUF weight's block.
    fn other_stack(&self, name: GgufName, stack: &str) -> Option<String> {
        let stack = self.name_in(name.block?, stack);
        let has_stack = name.leaf == ".weight" && self.mapping.other.get(&stack).is_some();
        has_stack.then_some(stack)
    }

    /// Replaces the two stacks by one, in each block where the other side has them so.
    fn join_gates_with_ups(&mut self, mut tensors: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let by_name: HashMap<&str, &Tensor> = tensors
            .iter()
            .map(|tensor| (tensor.name(), tensor))
            .collect();
        let mut stacks = Vec::new();
        let mut used: HashSet<Arc<str>> = HashSet::default();
        for gate in &tensors {
            let name = GgufName::parse(gate.name());
            if name.module == GATE
                && let Some(target) = self.other_stack(name, STACKED_GATE_UP)
                && let Some(up) = by_name.get(name.with_module(UP).as_str())
                && matches!(gate.shape(), [_, _, _])
                && gate.shape() == up.shape()
                && self.mapping.claim(&[&target])
            {
                let label = name.with_module(&format!("{GATE}+{UP}"));
                let mut stack = join(gate, up, &label)?;
                stack.rename(&target, Renamer::Format);
                stacks.push(stack);
                used.extend([gate.descriptor.shared_name(), up.descriptor.shared_name()]);
            }
        }
        tensors.retain(|tensor| !used.contains(tensor.name()));
        tensors.extend(stacks);
        Ok(tensors)
    }

    /// The tensors that take this one's place.
    fn line_up(&mut self, mut tensor: Tensor) -> Result<Vec<Tensor>> {
        let gguf_name = tensor.descriptor.shared_name();
        let name = GgufName::parse(&gguf_name);
        let Some(kind) = StackKind::of_module(name.module) else {
            return Ok(vec![tensor]);
        };
        if self.mapping.stays_as_stored(&tensor) {
            return Ok(vec![tensor]);
        }

        if let Some(target) = self.other_stack(name, kind.stacked_name()) {
            // A lone stack of gates or of ups is only half of the other side's.
            let is_whole = matches!(kind, StackKind::Down | StackKind::GateUp);
            if is_whole && self.mapping.claim(&[&target]) {
                tensor.rename(&target, Renamer::Format);
            }
            return Ok(vec![tensor]);
        }
        match self.unstack(&tensor, kind)? {
            Some(matrices) => Ok(matrices),
            None => Ok(vec![tensor]),
        }
    }

    /// A tensor for each matrix of each expert. `None` if the stack cannot be cut in that way.
    fn unstack(&mut self, stack: &Tensor, kind: StackKind) -> Result<Option<Vec<Tensor>>> {
        let name = GgufName::parse(stack.name());
        let Some(block) = name.block else {
            return Ok(None);
        };
        let Some(experts) = kind.count_experts(stack.shape()) else {
            return Ok(None);
        };
        let matrices = kind.matrices(self.names);
        self.reserve(experts * matrices.len() as u64, stack)?;

        let mut parts = Vec::new();
        for number in 0..experts {
            let of_expert = cut_expert(stack, number, &matrices)?;
            for (mut part, matrix) in of_expert.into_iter().zip(&matrices) {
                let path = format!("{number}.{matrix}{}", name.leaf);
                part.rename(&self.name_in(block, &path), Renamer::Format);
                parts.push(part);
            }
        }

        let targets: Vec<&str> = parts.iter().map(Tensor::name).collect();
        if !self.mapping.claim(&targets) {
            return Ok(None);
        }
        self.mapping
            .first_cut
            .get_or_insert(stack.descriptor.shared_name());
        Ok(Some(parts))
    }

    fn reserve(&mut self, matrices: u64, stack: &Tensor) -> Result<()> {
        if matrices > self.matrices_left {
            let cause = format!("the experts are past the limit of {MAX_MATRICES} matrices");
            let error = Error::limit(cause).of_tensor(stack.name());
            return Err(error.in_file(self.mapping.gguf.source()));
        }
        self.matrices_left -= matrices;
        Ok(())
    }
}

/// One expert of a stack, as a tensor for each of its `matrices`, which share its rows equally.
fn cut_expert(stack: &Tensor, number: u64, matrices: &[&str]) -> Result<Vec<Tensor>> {
    let name = GgufName::parse(stack.name());
    let module = format!("{}.{number}", name.module);
    let mut expert = reshape::slice(stack, &name.with_module(&module), number..number + 1)?;
    reshape::set_shape(&mut expert, &stack.shape()[1..])?;
    if matrices.len() == 1 {
        return Ok(vec![expert]);
    }

    let rows = expert.shape()[0] / matrices.len() as u64;
    let mut parts = Vec::new();
    let mut start = 0;
    for matrix in matrices {
        let label = name.with_module(&format!("{module}.{matrix}"));
        parts.push(reshape::slice(&expert, &label, start..start + rows)?);
        start += rows;
    }
    Ok(parts)
}

/// Two stacks of one shape as one, in which each expert has the rows of both.
fn join(gate: &Tensor, up: &Tensor, name: &str) -> Result<Tensor> {
    let is_mixed = gate.dtype() != up.dtype();
    let dtype = if is_mixed {
        Dtype::Encoded(format!("{}+{}", gate.dtype(), up.dtype()).into())
    } else {
        gate.dtype().clone()
    };
    let mut shape = gate.shape().to_vec();
    shape[1] *= 2;
    let bytes = gate.descriptor.bytes() + up.descriptor.bytes();
    let descriptor = TensorDescriptor::computed(name, dtype, &shape, bytes)?;

    let mut halves = Vec::new();
    for half in [gate, up] {
        let Some(mut values) = half.values().cloned() else {
            let reason = format!("stdiff cannot decode {}", half.name());
            return Ok(Tensor::new(descriptor, Content::Unknown(reason.into())));
        };
        if is_mixed {
            values = view::as_f32(values);
        }
        halves.push(Shaped {
            values,
            shape: half.shape(),
        });
    }
    let delivered_as = halves[0].values.dtype().clone();
    let values = view::concatenated(halves, 1, delivered_as);
    let mut stack = Tensor::new(descriptor, Content::Values(values));
    stack.history.position = gate.history.position;
    Ok(stack)
}
