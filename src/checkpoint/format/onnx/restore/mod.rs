//! Undoes what exporters do to weights, where the [`uses`] of a tensor in the graph show how.
//!
//! ONNX Runtime's quantizer stores a weight as three tensors, which [`quantized`] joins. torch stores
//! equal tensors once, and [`copies`] lists each again. It also stores the weight of a [`linear`]
//! layer transposed, under a made-up name, and only the graph tells its [`module`].

mod copies;
mod linear;
mod module;
mod quantized;
mod uses;

use std::collections::BTreeMap;

use super::digest::NewNames;
use super::metadata;
use crate::checkpoint::{Contents, Tensor};
use crate::error::Result;
use crate::text::plural;
use uses::Uses;

/// Each is followed by a number. Older versions of torch gave the number alone.
const MADE_UP_STEMS: [&str; 3] = ["onnx::MatMul_", "val_", ""];

pub(crate) fn restore_onnx_weights(contents: &mut Contents) -> Result<()> {
    let [model] = &contents.onnx[..] else {
        return Ok(());
    };
    let restored = restore(&mut contents.tensors, &Uses::of(model));
    contents.as_exported = restored.map_err(|error| error.in_file(&model.file))?;
    if contents.as_exported.is_empty() {
        return Ok(());
    }

    let mut new_names = NewNames::default();
    for (name, exported) in &contents.as_exported {
        for ending in [""].into_iter().chain(quantized::ENDINGS) {
            let stored_name = format!("{}{ending}", exported.name());
            new_names.insert(stored_name, format!("{name}{ending}"));
        }
    }
    let graph = metadata::graph(model, &new_names);
    contents
        .metadata
        .insert(metadata::GRAPH_KEY.to_owned(), graph);
    contents.notes.push(format!(
        "ONNX: {} named by module and transposed back; --raw keeps what is stored",
        plural(contents.as_exported.len(), "anonymous MatMul weight")
    ));
    Ok(())
}

/// Returns what [`linear::turn_back`] does.
fn restore(tensors: &mut Vec<Tensor>, uses: &Uses) -> Result<BTreeMap<String, Tensor>> {
    quantized::decode(tensors, uses)?;
    copies::add(tensors, uses)?;
    let as_exported = linear::turn_back(tensors, uses)?;
    copies::drop_anonymous(tensors, uses);
    Ok(as_exported)
}

/// Whether it is a name that torch gives the transposed weight of a `Linear`.
fn is_made_up(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    stem.len() < name.len() && MADE_UP_STEMS.contains(&stem)
}
