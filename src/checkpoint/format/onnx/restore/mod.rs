//! Undoes what exporters do to weights, where the [`uses`] of a tensor in the graph show how.
//!
//! ONNX Runtime's quantizer stores a weight as three tensors, which [`quantized`] joins, though some
//! [`scales`] stay listed. torch stores equal tensors once, and [`copies`] lists each again. It also
//! stores the weight of a [`linear`] layer transposed, under a made-up name. Its [`attribution`] to a
//! [`module`] goes by what [`dynamo`] records, or else by the nodes' [`scopes`]. A [`tied`] embedding
//! may have taken that weight's name.

mod attribution;
mod copies;
mod dynamo;
mod linear;
mod module;
mod quantized;
mod scales;
mod scopes;
mod tied;
mod uses;

use std::collections::BTreeMap;

use super::digest::NewNames;
use super::metadata;
use super::model::Model;
use crate::checkpoint::{Contents, Tensor};
use crate::error::Result;
use crate::text::plural;
use linear::Restored;
use uses::Uses;

/// Each is followed by a number. Older versions of torch gave the number alone.
const MADE_UP_STEMS: [&str; 3] = ["onnx::MatMul_", "val_", ""];

pub(crate) fn restore_onnx_weights(contents: &mut Contents) -> Result<()> {
    let [model] = &contents.onnx[..] else {
        return Ok(());
    };
    let restored = restore_tensors(&mut contents.tensors, model);
    let restored = restored.map_err(|error| error.in_file(&model.file))?;
    if !restored.as_exported.is_empty() {
        let graph = metadata::graph(model, &new_names(&restored.as_exported));
        let key = metadata::GRAPH_KEY.to_owned();
        contents.metadata.insert(key, graph);
    }
    contents.notes.extend(notes(&restored));
    contents.as_exported = restored.as_exported;
    Ok(())
}

fn restore_tensors(tensors: &mut Vec<Tensor>, model: &Model) -> Result<Restored> {
    let uses = Uses::of(model);
    quantized::decode(tensors, &uses)?;
    copies::add(tensors, &uses)?;
    let mut restored = linear::turn_back(tensors, model, &uses)?;
    copies::drop_anonymous(tensors, &uses);
    restored.anonymous = linear::count_anonymous(tensors, &uses);
    Ok(restored)
}

/// The graph is hashed under these, so that an exporter's numbering is no difference.
fn new_names(as_exported: &BTreeMap<String, Tensor>) -> NewNames {
    let mut new_names = NewNames::default();
    for (name, exported) in as_exported {
        for ending in [""].into_iter().chain(quantized::ENDINGS) {
            let stored_name = format!("{}{ending}", exported.name());
            new_names.insert(stored_name, format!("{name}{ending}"));
        }
    }
    new_names
}

fn notes(restored: &Restored) -> Vec<String> {
    let mut notes = Vec::new();
    if restored.matrices > 0 {
        let weights = plural(restored.matrices, "MatMul weight");
        let caveat = match restored.assumed {
            0 => String::new(),
            count => format!(", assuming a Linear for {count}"),
        };
        notes.push(format!(
            "ONNX: {weights} named by module and transposed back{caveat}; --raw keeps what is stored"
        ));
    }
    if restored.embeddings > 0 {
        let embeddings = plural(restored.embeddings, "tied embedding");
        notes.push(format!(
            "ONNX: {embeddings} named by module, though stored under a head's name"
        ));
    }
    if restored.anonymous > 0 {
        let weights = plural(restored.anonymous, "anonymous weight");
        notes.push(format!(
            "ONNX: the graph shows no module for {weights}, which a pattern of modules' names may miss"
        ));
    }
    notes
}

/// Whether it is a name that torch gives the transposed weight of a `Linear`.
fn is_made_up(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    stem.len() < name.len() && MADE_UP_STEMS.contains(&stem)
}
