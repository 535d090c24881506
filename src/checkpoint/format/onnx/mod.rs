//! ONNX: a protobuf message whose tensors lie among the nodes of a graph, or in files beside it.
//!
//! [`parse`] walks the [`wire`] format and steps over the values, which leaves a [`model`] that says
//! where they are. [`listing`] names every tensor in that, and [`tensor`] gives each a view: of raw
//! bytes, of a typed [`list`], or of [`external`] data. The rest becomes [`metadata`], with one
//! [`digest`] for the nodes. Unless tensors are to be taken as stored, [`restore`] then undoes what
//! an exporter did to the weights.

mod data_type;
mod digest;
mod external;
mod list;
mod listing;
mod metadata;
mod model;
mod parse;
mod restore;
mod schema;
mod signature;
mod tensor;
mod wire;

use std::sync::Arc;

use super::OpenBeside;
use super::tally::Tally;
use crate::checkpoint::Contents;
use crate::error::Result;
use crate::store::Store;
use crate::text::plural;
use external::DataFiles;
pub(crate) use metadata::GRAPH_KEY as ONNX_GRAPH_KEY;
pub(crate) use model::Model as OnnxModel;
pub(crate) use restore::restore_onnx_weights;
pub(super) use signature::is_model;

/// A few bytes of a file can ask for a tensor to be read again. Up to this much, 1 GiB of F32, that is
/// not limited. It is in elements, since a comparison takes as long for two bits as for a float.
const FREELY_REPEATED_ELEMENTS: u64 = 1 << 28;

pub(super) fn read(store: &Arc<dyn Store>, open_beside: OpenBeside) -> Result<Contents> {
    let model = parse::model(store)?;
    let mut tally = Tally::default();
    let listed = listing::all(&model, &mut tally)?;
    let mut files = DataFiles::open(&listed, open_beside)?;

    let mut contents = Contents::default();
    for entry in &listed {
        let tensor = tensor::of(&entry.name, entry.record, store, &mut files);
        let tensor = tensor.map_err(|error| error.of_tensor(&entry.name))?;
        contents.tensors.push(tensor);
    }
    files.record_in(&mut contents)?;
    contents.metadata = metadata::of(&model, &mut tally)?;
    if model.unknown_bytes > 0 {
        contents.notes.push(format!(
            "{} has {} in fields that stdiff does not know; they count only towards the hash in {}",
            store.name(),
            plural(model.unknown_bytes, "byte"),
            metadata::GRAPH_KEY
        ));
    }
    contents.onnx.push(model);
    Ok(contents)
}
