//! A folder that stands for an ONNX model, and the files beside one that hold its data.
//!
//! An export often lies beside the weights that it was made from, and those are what the folder stands
//! for. So the model is taken only where the folder has no other checkpoint.

use std::sync::Arc;

use super::dir::{Dir, confined_path};
use super::layout::{self, Layout};
use super::listing::Listing;
use super::{DecodeQuantized, file_names, model};
use crate::checkpoint::Contents;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::workers;

/// Reads a folder in which [`layout::find`] found nothing. `None` if it stands for no ONNX model.
pub(super) fn read_lone(
    listing: &Listing,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Option<Contents>> {
    let Some(file) = model_file(listing, variant)? else {
        return Ok(None);
    };
    let contents = model::read(listing, Layout::Files(vec![file]), decode_quantized)?;
    let is_read = |file: &String| {
        let label = listing.dir.label(file);
        contents.stores.iter().any(|store| store.name() == label)
    };
    let is_alone = named_like_checkpoints(listing).iter().all(is_read);
    Ok(is_alone.then_some(contents))
}

/// Reads a folder whose files gave no checkpoint, in case they are a model's data, as `weights.bin` may be.
pub(super) fn read_with_data_named_like_checkpoints(
    listing: &Listing,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Option<Contents> {
    if named_like_checkpoints(listing).is_empty() {
        return None;
    }
    read_lone(listing, variant, decode_quantized).ok()?
}

fn named_like_checkpoints(listing: &Listing) -> Vec<String> {
    listing.matching(|file| file_names::is_readable(file) && !file_names::is_trainer_state(file))
}

/// The model under a usual name, or else the only one.
fn model_file(listing: &Listing, variant: Option<&str>) -> Result<Option<String>> {
    let mut files = listing.existing(&file_names::usual_onnx_names(variant))?;
    if files.is_empty() && variant.is_none() {
        files = listing.matching(file_names::is_onnx);
    }
    if files.len() > 1 {
        return Err(layout::ambiguous(listing, &files));
    }
    Ok(files.pop())
}

/// Opens the files that `model`, a file of `dir`, names by these `locations`.
pub(super) fn open_data(dir: Dir, model: &str, locations: &[&str]) -> Result<Vec<Arc<dyn Store>>> {
    let (subfolder, name) = model.split_at(model.rfind('/').map_or(0, |slash| slash + 1));
    let mut files = Vec::new();
    for location in locations {
        let Some(path) = confined_path(location) else {
            return Err(Error::new(
                ErrorKind::Invalid,
                format!("its external data is at \"{location}\", which is not within its folder"),
                "save the model again, with its data beside it",
            ));
        };
        files.push(format!("{subfolder}{path}"));
    }
    let why = format!("{name} keeps tensors in it");
    workers::map(dir.folder.concurrency(), &files, |file| {
        dir.require(file, &why)
    })
}
