//! What depends on the other side, where one is an ONNX model.

use super::Sides;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::text::plural;

/// Says so if both are ONNX models, and do not compute the same.
pub(super) fn note_on_graphs(Sides { before, after }: &Sides) -> Option<String> {
    let before_graph = before.onnx_graph()?;
    let after_graph = after.onnx_graph()?;
    let note = "the two ONNX graphs differ, so equal weights may give other outputs; \
        --deny metadata fails on that";
    (before_graph != after_graph).then(|| note.to_owned())
}

/// Takes a weight as it is stored after all, where the other side has it only in that form.
///
/// Opening a model gives its anonymous weights their modules' names. A dump of its initializers cannot
/// follow that, and nor can a copy whose nodes an optimizer has renamed.
pub(super) fn match_stored_forms(sides: &Sides, notes: &mut Vec<String>) -> Result<Sides> {
    Ok(Sides {
        before: as_other_has_it(&sides.before, &sides.after, notes)?,
        after: as_other_has_it(&sides.after, &sides.before, notes)?,
    })
}

fn as_other_has_it(
    side: &Checkpoint,
    other: &Checkpoint,
    notes: &mut Vec<String>,
) -> Result<Checkpoint> {
    let as_exported = &side.origin().as_exported;
    if as_exported.is_empty() {
        return Ok(side.clone());
    }
    let mut tensors = side.to_tensors();
    let mut count: usize = 0;
    for tensor in &mut tensors {
        if let Some(exported) = as_exported.get(tensor.name())
            && other.catalog().get(tensor.name()).is_none()
            && let Some(namesake) = other.catalog().get(exported.name())
            && namesake.shape() == exported.shape()
        {
            let position = tensor.history.position;
            *tensor = exported.clone();
            tensor.history.position = position;
            count += 1;
        }
    }
    if count > 0 {
        notes.push(format!(
            "{} compared as stored after all, since the other side has no other form",
            plural(count, "MatMul weight")
        ));
    }
    side.with_tensors(tensors)
}
