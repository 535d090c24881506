//! A folder that stands for an ONNX model, and the files beside one that hold its data.
//!
//! An export often lies beside the weights that it was made from, and those are what the folder stands
//! for. So the model is taken only where the folder has no other checkpoint.

use std::sync::Arc;

use super::dir::{Dir, confined_path};
use super::layout::Layout;
use super::listing::Listing;
use super::{DecodeQuantized, file_names, model};
use crate::checkpoint::Contents;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::text::some_of;
use crate::workers;

/// How many models an error names before it counts the rest.
const MAX_MODELS_NAMED: usize = 6;

/// Reads a folder in which [`find`](super::layout::find) found nothing. `None` if it stands for no ONNX model.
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

/// Reads a folder whose files gave `error`, in case they are a model's data, as `weights.bin` may be.
pub(super) fn read_instead(
    error: Error,
    listing: &Listing,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    if named_like_checkpoints(listing).is_empty() {
        return Err(error);
    }
    match read_lone(listing, variant, decode_quantized) {
        Ok(export) => export.ok_or(error),
        Err(of_export) if is_real_cause(&of_export, &error, listing) => Err(of_export),
        Err(_) => Err(error),
    }
}

/// Whether the export's error explains the folder better than the one from its other files.
fn is_real_cause(of_export: &Error, of_others: &Error, listing: &Listing) -> bool {
    let is_at_fault = |file: &String| of_export.file() == Some(&listing.dir.label(file));
    let is_in_its_data = named_like_checkpoints(listing).iter().any(is_at_fault);
    // External data has no format, so that error is what a damaged model's data gives.
    let may_be_its_data = of_others.kind() == ErrorKind::NotACheckpoint;
    is_in_its_data || may_be_its_data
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
        let models = some_of(&files, MAX_MODELS_NAMED);
        let error = Error::new(
            ErrorKind::Ambiguous,
            format!("the folder holds more than one ONNX model: {models}"),
            "name the file that you mean; parts, such as an encoder and a decoder, are compared one at a time",
        );
        return Err(error.in_file(listing.dir.label("")));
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
