//! What depends on the other side, where one is an ONNX model.

use std::collections::BTreeMap;

use super::Sides;
use crate::catalog::TensorDescriptor;
use crate::checkpoint::{Checkpoint, ONNX_GRAPH_KEY, Tensor};
use crate::error::Result;
use crate::text::plural;
use crate::view;

/// A note for each graph that both sides have, and that is not the same one. A pipeline has a graph
/// for each component.
pub(super) fn notes_on_graphs(Sides { before, after }: &Sides) -> Vec<String> {
    let mut notes = Vec::new();
    for (key, before_graph) in before.metadata() {
        if let Some(graphs) = graphs_under(key)
            && let Some(after_graph) = after.metadata().get(key)
            && before_graph != after_graph
        {
            notes.push(format!(
                "{graphs} differ, so equal weights may give other outputs; --deny metadata fails on that"
            ));
        }
    }
    notes
}

/// What a note calls the graphs under a key of the metadata. `None` for any other key.
fn graphs_under(key: &str) -> Option<String> {
    match key.strip_suffix(ONNX_GRAPH_KEY)? {
        "" => Some("the two ONNX graphs".to_owned()),
        prefix => {
            let component = prefix.strip_suffix('/')?;
            Some(format!("the two ONNX graphs of {component}"))
        }
    }
}

/// Where one side has a weight only as it is stored, gives it the name that it has on the other.
///
/// Opening a model gives its anonymous weights their modules' names. A dump of its initializers cannot
/// follow that, and nor can a copy whose nodes an optimizer has replaced. It is the module's name that
/// both get, since that is what patterns and prefixes go by.
pub(super) fn match_stored_forms(sides: &Sides, notes: &mut Vec<String>) -> Result<Sides> {
    let mut sides = sides.clone();
    share_names(&mut sides.before, &mut sides.after, notes)?;
    share_names(&mut sides.after, &mut sides.before, notes)?;
    Ok(sides)
}

/// A weight that one side has restored, and that the other has under its stored name.
struct Pairing<'a> {
    name: &'a str,
    exported: &'a Tensor,
    /// False for a tied embedding, which only got another name.
    is_transposed: bool,
}

fn share_names(
    restored: &mut Checkpoint,
    stored: &mut Checkpoint,
    notes: &mut Vec<String>,
) -> Result<()> {
    let named = restored.clone();
    let pairings = pairings(&named, stored);
    if pairings.is_empty() {
        return Ok(());
    }
    let mut stored_tensors = stored.to_tensors();
    let mut in_stored_layout = BTreeMap::new();
    for tensor in &mut stored_tensors {
        let Some(pairing) = pairings.get(tensor.name()) else {
            continue;
        };
        tensor.descriptor.set_name(pairing.name);
        if tensor.values().is_none() {
            // A fingerprint's digest cannot be transposed, so the other side meets it as stored.
            in_stored_layout.insert(pairing.name, pairing.exported);
        } else if pairing.is_transposed {
            transpose(tensor)?;
        }
    }
    *stored = stored.with_tensors(stored_tensors)?;
    *restored = with_stored_layouts(&named, &in_stored_layout)?;
    notes.push(format!(
        "{} of {} named as on the other side, whose graph shows the modules",
        plural(pairings.len(), "weight"),
        stored.source()
    ));
    Ok(())
}

/// By the stored name.
fn pairings<'a>(restored: &'a Checkpoint, stored: &Checkpoint) -> BTreeMap<&'a str, Pairing<'a>> {
    let as_exported = &restored.origin().as_exported;
    let mut pairings = BTreeMap::new();
    // An embedding is told by being stored under the name of another restored weight: its head's.
    let is_embedding = |exported: &Tensor| as_exported.contains_key(exported.name());
    let (embeddings, matrices): (Vec<_>, Vec<_>) = as_exported
        .iter()
        .partition(|(_, exported)| is_embedding(exported));
    // The embeddings come first, since each frees the name of its head.
    for (name, exported) in embeddings.into_iter().chain(matrices) {
        let is_free = stored.catalog().get(name).is_none() || pairings.contains_key(name.as_str());
        let namesake = stored.catalog().get(exported.name());
        let has_stored_form = namesake.is_some_and(|each| each.shape() == exported.shape());
        // Without the embedding's anonymous copy, a tensor under the head's name is the head.
        let is_head = match as_exported.get(exported.name()) {
            Some(anonymous_copy) => stored.catalog().get(anonymous_copy.name()).is_none(),
            None => false,
        };
        if is_free && has_stored_form && !is_head {
            let pairing = Pairing {
                name,
                exported,
                is_transposed: !is_embedding(exported),
            };
            pairings.insert(exported.name(), pairing);
        }
    }
    pairings
}

fn transpose(matrix: &mut Tensor) -> Result<()> {
    let stored_shape = matrix.shape().to_vec();
    let shape = [stored_shape[1], stored_shape[0]];
    let dtype = matrix.dtype().clone();
    let bytes = matrix.descriptor.bytes();
    matrix.descriptor = TensorDescriptor::computed(matrix.name(), dtype, &shape, bytes)?;
    matrix.map_values(|values| view::transposed(values, &stored_shape));
    Ok(())
}

/// Each weight that `exported` has goes back to that form, and keeps its name.
fn with_stored_layouts(
    side: &Checkpoint,
    exported: &BTreeMap<&str, &Tensor>,
) -> Result<Checkpoint> {
    let mut tensors = side.to_tensors();
    for tensor in &mut tensors {
        if let Some((name, exported)) = exported.get_key_value(tensor.name()) {
            tensor.content = exported.content.clone();
            tensor.descriptor = exported.descriptor.clone();
            tensor.descriptor.set_name(name);
        }
    }
    side.with_tensors(tensors)
}
