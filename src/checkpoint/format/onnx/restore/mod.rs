//! Undoes what torch's exporters do to the weight of a `Linear`.
//!
//! They store it transposed, under a name such as `onnx::MatMul_12` or `val_3`. Where all the [`uses`]
//! of such a tensor are products in one [`module`], it becomes that module's `weight`, and is turned back.

mod module;
mod uses;

use std::collections::BTreeSet;
use std::mem;
use std::ops::Bound;

use foldhash::HashMap;

use super::digest::NewNames;
use super::metadata;
use super::model::Model;
use crate::catalog::TensorDescriptor;
use crate::checkpoint::{Contents, Tensor};
use crate::error::Result;
use crate::text::plural;
use crate::view;
use uses::Uses;

/// Each is followed by a number. Before 1.11, torch gave the number alone.
const MADE_UP_STEMS: [&str; 3] = ["onnx::MatMul_", "val_", ""];

/// A stored matrix that the graph takes for a module's weight.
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

pub(crate) fn restore_onnx_weights(contents: &mut Contents) -> Result<()> {
    let [model] = &contents.onnx[..] else {
        return Ok(());
    };
    let claims = uncontested(claims(model, &contents.tensors), &contents.tensors);
    if claims.is_empty() {
        return Ok(());
    }
    let mut new_names = NewNames::default();
    for claim in &claims {
        let tensor = &mut contents.tensors[claim.index];
        new_names.insert(tensor.name().to_owned(), claim.weight_name());
        let weight = turned_back(tensor, &claim.weight_name())?;
        let exported = mem::replace(tensor, weight);
        contents.as_exported.insert(claim.weight_name(), exported);
    }
    let graph = metadata::graph(model, &new_names);
    contents
        .metadata
        .insert(metadata::GRAPH_KEY.to_owned(), graph);
    contents.notes.push(format!(
        "ONNX: {} named by module and transposed back; --raw keeps what is stored",
        plural(claims.len(), "anonymous MatMul weight")
    ));
    Ok(())
}

fn claims(model: &Model, tensors: &[Tensor]) -> Vec<Claim> {
    let uses = Uses::of(model);
    let mut claims = Vec::new();
    for (index, tensor) in tensors.iter().enumerate() {
        if is_made_up(tensor.name())
            && tensor.shape().len() == 2
            && tensor.values().is_some()
            && uses.is_initializer(tensor.name())
            && let Some(module) = module::of_weight(tensor.name(), &uses)
        {
            claims.push(Claim { index, module });
        }
    }
    claims
}

fn is_made_up(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    stem.len() < name.len() && MADE_UP_STEMS.contains(&stem)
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
    members.retain(|name| !is_made_up(name) && !name.starts_with('/'));

    claims.retain(|claim| {
        let name = claim.weight_name();
        let onwards = (Bound::Included(claim.module.as_str()), Bound::Unbounded);
        let mut leaves = members
            .range::<str, _>(onwards)
            .map_while(|member| member.strip_prefix(&claim.module));
        claimants[&name] == 1
            && !stored.contains(name.as_str())
            && leaves.all(|leaf| matches!(leaf, "weight" | "bias"))
    });
    claims
}

fn turned_back(stored: &Tensor, name: &str) -> Result<Tensor> {
    let mut shape = stored.shape().to_vec();
    shape.reverse();
    let bytes = stored.descriptor.bytes();

    let mut weight = stored.clone();
    weight.descriptor = TensorDescriptor::computed(name, stored.dtype().clone(), &shape, bytes)?;
    weight.map_values(|values| view::transposed(values, stored.shape()));
    Ok(weight)
}
