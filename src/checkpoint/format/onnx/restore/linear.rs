//! Gives an anonymous matrix that one module multiplies by the name and layout of that module's weight.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Bound;

use foldhash::HashMap;

use super::uses::Uses;
use super::{is_made_up, module, quantized};
use crate::catalog::TensorDescriptor;
use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::view;

/// A matrix that the graph takes for a module's weight.
struct Claim {
    /// Among the tensors.
    index: usize,
    /// The module's path: empty, or ending in a dot.
    module: String,
}

impl Claim {
    fn weight_name(&self) -> String {
        format!("{}weight", self.module)
    }
}

/// Returns what each weight was before, by its new name.
pub(super) fn turn_back(tensors: &mut [Tensor], uses: &Uses) -> Result<BTreeMap<String, Tensor>> {
    let mut as_exported = BTreeMap::new();
    for claim in uncontested(claims(tensors, uses), tensors) {
        let name = claim.weight_name();
        let weight = transposed(&tensors[claim.index], &name)?;
        as_exported.insert(name, mem::replace(&mut tensors[claim.index], weight));
    }
    Ok(as_exported)
}

/// An original comes before its copies among `tensors`.
fn claims(tensors: &[Tensor], uses: &Uses) -> Vec<Claim> {
    let mut claims: Vec<Claim> = Vec::new();
    let mut modules: HashMap<&str, String> = HashMap::default();
    for (index, tensor) in tensors.iter().enumerate() {
        let Some(module) = module_of(tensor, uses) else {
            continue;
        };
        // A module that is called again gets a copy of its weight.
        if let Some(original) = uses.original_of(tensor.name())
            && let Some(first) = modules.get(original)
            && module::is_same_or_called_again(&module, first)
        {
            continue;
        }
        modules.insert(tensor.name(), module.clone());
        claims.push(Claim { index, module });
    }
    claims
}

fn module_of(tensor: &Tensor, uses: &Uses) -> Option<String> {
    let name = tensor.name();
    if !is_made_up(name) || tensor.shape().len() != 2 || tensor.values().is_none() {
        return None;
    }
    let values = [name.to_owned(), quantized::name_of_codes(name)];
    let value = values.iter().find(|value| uses.is_stored(value))?;
    module::of_weight(value, uses)
}

/// Those whose module can be a `Linear`, which has one weight, at most a bias, and no modules of its
/// own. Any other has its own word for the matrix, as attention has `in_proj_weight`.
fn uncontested(mut claims: Vec<Claim>, tensors: &[Tensor]) -> Vec<Claim> {
    let mut claimants: HashMap<String, usize> = HashMap::default();
    for claim in &claims {
        *claimants.entry(claim.weight_name()).or_default() += 1;
    }
    let stored: BTreeSet<&str> = tensors.iter().map(Tensor::name).collect();
    let mut members = stored.clone();
    members.extend(claimants.keys().map(String::as_str));
    // These are no members of the root module, though their names have no dot.
    members.retain(|name| !is_made_up(name) && !name.starts_with('/'));

    claims.retain(|claim| {
        let name = claim.weight_name();
        let onwards = (Bound::Included(claim.module.as_str()), Bound::Unbounded);
        let mut leaves = members
            .range::<str, _>(onwards)
            .map_while(|member| member.strip_prefix(&claim.module));
        claimants[&name] == 1
            && !stored.contains(name.as_str())
            && leaves.all(|leaf| leaf == "weight" || is_of_bias(leaf))
    });
    claims
}

/// A quantized bias is in several tensors.
fn is_of_bias(leaf: &str) -> bool {
    leaf == "bias" || leaf.starts_with("bias_quantized")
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
