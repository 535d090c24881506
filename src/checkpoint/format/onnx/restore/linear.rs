//! Gives a matrix that an exporter transposed the name and the layout of the weight that it came from.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Bound;

use foldhash::{HashMap, HashSet};

use super::attribution::{Attribution, Attributor, Evidence};
use super::module::Module;
use super::uses::{Use, Uses};
use super::{is_made_up, quantized, tied};
use crate::catalog::TensorDescriptor;
use crate::checkpoint::Tensor;
use crate::checkpoint::format::onnx::model::Model;
use crate::error::Result;
use crate::view;

/// ONNX Runtime's quantizer turns a `Gemm` into a `MatMul`, and adds this to the weight's name.
const TRANSPOSED_ENDING: &str = "_Transposed";

/// What became of a model's anonymous matrices.
#[derive(Default)]
pub(super) struct Restored {
    /// What each tensor that has a new name was before, by that name.
    pub as_exported: BTreeMap<String, Tensor>,
    /// How many of them are matrices that were transposed back.
    pub matrices: usize,
    /// For how many of those that rests on [`Evidence::Assumed`].
    pub assumed: usize,
    /// How many of them are tied embeddings, which only got their own names.
    pub embeddings: usize,
    /// How many matrices were left under a made-up name.
    pub anonymous: usize,
}

/// A matrix that the graph takes for a module's weight.
struct Candidate {
    /// Among the tensors.
    index: usize,
    module: Module,
    evidence: Evidence,
}

pub(super) fn turn_back(tensors: &mut [Tensor], model: &Model, uses: &Uses) -> Result<Restored> {
    let mut restored = Restored::default();
    let mut candidates = candidates(tensors, model, uses);
    let members = Members::of(tensors, &candidates);
    keep_one_to_a_module(&mut candidates);
    candidates.retain(|candidate| match candidate.evidence {
        Evidence::Recorded => true,
        Evidence::Assumed => members.can_be_linear(&candidate.module),
    });
    rename_tied_embeddings(tensors, &candidates, uses, &mut restored);
    keep_free_names(&mut candidates, tensors);

    for candidate in candidates {
        let name = candidate.module.weight_name();
        let weight = transposed(&tensors[candidate.index], &name)?;
        let exported = mem::replace(&mut tensors[candidate.index], weight);
        restored.as_exported.insert(name, exported);
        restored.matrices += 1;
        if candidate.evidence == Evidence::Assumed {
            restored.assumed += 1;
        }
    }
    Ok(restored)
}

/// The stored matrices of floats that have a made-up name. Such a name is also given to a
/// constant, but that is seldom a matrix.
pub(super) fn count_anonymous(tensors: &[Tensor], uses: &Uses) -> usize {
    let is_anonymous = |tensor: &&Tensor| {
        let name = tensor.name();
        let is_matrix = tensor.shape().len() == 2 && !tensor.dtype().is_integer();
        let is_initializer =
            uses.is_stored(name) || uses.is_stored(&quantized::name_of_codes(name));
        is_made_up(name) && is_matrix && is_initializer
    };
    tensors.iter().filter(is_anonymous).count()
}

/// An original comes before its copies among `tensors`.
fn candidates(tensors: &[Tensor], model: &Model, uses: &Uses) -> Vec<Candidate> {
    let attributor = Attributor::new(model, uses);
    let mut candidates = Vec::new();
    let mut seen = HashSet::default();
    for (index, tensor) in tensors.iter().enumerate() {
        let Some(Attribution { module, evidence }) = attribute(tensor, &attributor, uses) else {
            continue;
        };
        // A module that is called again gets a copy of its weight.
        let is_first_call = seen.insert((uses.original_or_self(tensor.name()), module.clone()));
        if is_first_call {
            candidates.push(Candidate {
                index,
                module,
                evidence,
            });
        }
    }
    candidates
}

fn attribute(tensor: &Tensor, attributor: &Attributor, uses: &Uses) -> Option<Attribution> {
    if tensor.shape().len() != 2 || tensor.values().is_none() {
        return None;
    }
    let name = tensor.name();
    if is_made_up(name) {
        return attributor.of_matrix(name, products_by(name, uses)?);
    }
    let module = Module::of_parameter(name.strip_suffix(TRANSPOSED_ENDING)?, "weight")?;
    // The name gives the module, but only the products show that the matrix was transposed.
    products_by(name, uses)?;
    Some(Attribution {
        module,
        evidence: Evidence::Recorded,
    })
}

/// `None` unless the matrix `name` is the right operand of products, and has no other use.
fn products_by<'a>(name: &str, uses: &'a Uses) -> Option<&'a [Use<'a>]> {
    let values = [name.to_owned(), quantized::name_of_codes(name)];
    let value = values.iter().find(|value| uses.is_stored(value))?;
    let products = match uses.of_value(value)? {
        [only] if only.is_dequantized() => uses.of_value(only.node.outputs.first()?)?,
        direct => direct,
    };
    let are_products = products.iter().all(|product| product.is_right_operand());
    (are_products && !products.is_empty()).then_some(products)
}

/// Where two matrices have one module, nothing tells which is its weight.
fn keep_one_to_a_module(candidates: &mut Vec<Candidate>) {
    let mut counts: HashMap<Module, usize> = HashMap::default();
    for candidate in candidates.iter() {
        *counts.entry(candidate.module.clone()).or_default() += 1;
    }
    candidates.retain(|candidate| counts[&candidate.module] == 1);
}

fn keep_free_names(candidates: &mut Vec<Candidate>, tensors: &[Tensor]) {
    let taken: HashSet<&str> = tensors.iter().map(Tensor::name).collect();
    candidates.retain(|candidate| !taken.contains(candidate.module.weight_name().as_str()));
}

/// Frees the name of each head that a [`tied`] embedding is stored under.
fn rename_tied_embeddings(
    tensors: &mut [Tensor],
    candidates: &[Candidate],
    uses: &Uses,
    restored: &mut Restored,
) {
    let mut taken: HashSet<String> = tensors.iter().map(|each| each.name().to_owned()).collect();
    let mut heads = HashSet::default();
    for candidate in candidates {
        taken.insert(candidate.module.weight_name());
        heads.insert(candidate.module.weight_name());
    }
    for tensor in tensors {
        if heads.contains(tensor.name())
            && let Some(embedding) = tied::embedding_that_uses(tensor.name(), uses)
            && taken.insert(embedding.weight_name())
        {
            let name = embedding.weight_name();
            restored.as_exported.insert(name.clone(), tensor.clone());
            restored.embeddings += 1;
            tensor.descriptor.set_name(&name);
        }
    }
}

/// The names of the tensors that belong to modules, the candidates' new ones among them.
struct Members(BTreeSet<String>);

impl Members {
    fn of(tensors: &[Tensor], candidates: &[Candidate]) -> Self {
        let mut names = BTreeSet::new();
        for name in tensors.iter().map(Tensor::name) {
            // These are no members of the root module, though their names may have no dot.
            let is_exporters_own = is_made_up(name) || name.starts_with('/');
            if !is_exporters_own {
                names.insert(name.to_owned());
            }
        }
        names.extend(candidates.iter().map(|each| each.module.weight_name()));
        Self(names)
    }

    /// A `Linear` has one weight, at most a bias, and no modules of its own. Any other module has its
    /// own word for the matrix, as attention has `in_proj_weight`.
    fn can_be_linear(&self, module: &Module) -> bool {
        let prefix = module.prefix();
        let onwards = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        let names = self.0.range::<str, _>(onwards);
        let mut leaves = names.map_while(|name| name.strip_prefix(&prefix));
        leaves.all(|leaf| leaf == "weight" || is_of_bias(leaf))
    }
}

/// A quantized bias is in several tensors.
fn is_of_bias(leaf: &str) -> bool {
    let Some(rest) = leaf.strip_prefix("bias") else {
        return false;
    };
    rest.is_empty() || quantized::ENDINGS.iter().any(|end| rest.starts_with(end))
}

fn transposed(stored: &Tensor, name: &str) -> Result<Tensor> {
    let mut shape = stored.shape().to_vec();
    shape.reverse();
    let bytes = stored.descriptor.bytes();

    let mut weight = stored.clone();
    weight.descriptor = TensorDescriptor::computed(name, stored.dtype().clone(), &shape, bytes)?;
    weight.map_values(|values| view::transposed(values, stored.shape()));
    Ok(weight)
}
