//! The file formats. Each has a module that turns one file into [`Contents`], from its headers alone.

pub(crate) mod fingerprint;
mod gguf;
mod numpy;
mod onnx;
mod safetensors;
pub(super) mod sniff;
mod summary;
mod tally;
mod torch;

use std::sync::Arc;

use crate::checkpoint::Contents;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{self, Member, Store};
pub(crate) use gguf::{apply_gguf_scales, check_gguf_parts, gguf_tokens, read_as_gguf_parts};
pub(crate) use onnx::{ONNX_GRAPH_KEY, OnnxModel, restore_onnx_weights};
use sniff::Format;
pub(super) use torch::distributed;

/// The name of a tensor that is saved by itself, so that two such files pair.
const LONE_TENSOR: &str = "tensor";

/// Loaders choose a reader by this extension, and look no further. A URL may have its dot encoded.
const SAFETENSORS_EXTENSIONS: [&str; 3] = [".safetensors", "%2Esafetensors", "%2esafetensors"];

/// transformers, diffusers and PEFT hand a file whose name ends like this to `torch.load`.
const TORCH_NAMES: [&str; 2] = ["pytorch_model.bin", "adapter_model.bin"];

/// Opens, in their order, the files in which a file says that its values are. Their paths are untrusted.
pub(crate) type OpenBeside<'a> = &'a dyn Fn(&[&str]) -> Result<Vec<Arc<dyn Store>>>;

/// The [`OpenBeside`] of a file that is in no folder.
pub(crate) fn nothing_beside(paths: &[&str]) -> Result<Vec<Arc<dyn Store>>> {
    let Some(path) = paths.first() else {
        return Ok(Vec::new());
    };
    Err(Error::new(
        ErrorKind::NotFound,
        format!("it keeps tensors in {path}, and was not read from a folder"),
        "open it by its path",
    ))
}

/// Reads one file of tensors, whatever it is called.
pub(crate) fn read_file(store: &Arc<dyn Store>, open_beside: OpenBeside) -> Result<Contents> {
    let contents = read_file_or_fingerprint(store, open_beside)?;
    if contents.is_fingerprint {
        let error = Error::new(
            ErrorKind::NotACheckpoint,
            "this is a fingerprint, where a loader would need the weights",
            "put the weights there, or give the fingerprint by its own path",
        );
        return Err(error.in_file(store.name()));
    }
    Ok(contents)
}

/// For a file that the user named. Only that may be a fingerprint, and not a shard or a folder's weights.
pub(crate) fn read_file_or_fingerprint(
    store: &Arc<dyn Store>,
    open_beside: OpenBeside,
) -> Result<Contents> {
    let mut contents = blame(store.as_ref(), read_by_format(store, open_beside))?;
    contents.stores.push(store.clone());
    Ok(contents)
}

/// Names the file in any error that came of reading it.
pub(super) fn blame<T>(store: &dyn Store, outcome: Result<T>) -> Result<T> {
    outcome.or_else(|error| {
        // A file that is being written looks broken; the cause to name is the writing.
        store.verify()?;
        Err(error.in_file(store.name()))
    })
}

fn read_by_format(store: &Arc<dyn Store>, open_beside: OpenBeside) -> Result<Contents> {
    let format = sniff::format(store.as_ref())?;
    let mut contents = match format {
        Format::Safetensors => safetensors::read(store)?,
        Format::Gguf => gguf::read(store)?,
        Format::Npy => numpy::read_array(store)?,
        Format::Onnx => onnx::read(store, open_beside)?,
        Format::Pickle => torch::read_legacy(store)?,
        Format::Zip => read_zip(store)?,
        Format::Fingerprint => fingerprint::read(store)?,
        Format::Json => {
            return Err(Error::new(
                ErrorKind::NotACheckpoint,
                "this is JSON text, not a file of tensors",
                "if it is a server's error message, download the file again",
            ));
        }
    };
    contents.malformed.extend(misnaming(store.name(), format));
    Ok(contents)
}

/// Why loaders would reject a file of this format for its name, if they would.
///
/// A store's name is the one that it was asked for by: a link's and not its blob's, and an address
/// without its query.
pub(super) fn misnaming(name: &str, format: Format) -> Option<String> {
    if TORCH_NAMES.iter().any(|usual| name.ends_with(usual)) {
        let found = match format {
            Format::Safetensors => "safetensors",
            Format::Onnx => "an ONNX model",
            _ => return None,
        };
        return Some(format!(
            "{name}: {found} that is named as a torch file, which loaders reject"
        ));
    }
    if !SAFETENSORS_EXTENSIONS
        .iter()
        .any(|extension| name.ends_with(extension))
    {
        return None;
    }
    let found = match format {
        Format::Safetensors => return None,
        Format::Gguf => "a GGUF file",
        Format::Npy => "a NumPy array",
        Format::Onnx => "an ONNX model",
        Format::Pickle => "a pickle",
        Format::Zip => "a ZIP archive",
        Format::Fingerprint => "a fingerprint",
        Format::Json => "JSON text",
    };
    Some(format!(
        "{name}: {found} that is named as safetensors, which loaders reject"
    ))
}

fn read_zip(store: &Arc<dyn Store>) -> Result<Contents> {
    let listing = store::list_archive(store)?;
    let mut contents = read_members(store, &listing.members)?;
    if listing.unlisted_prefix > 0 {
        contents.malformed.push(format!(
            "{}: its first {} bytes belong to no member, as when two archives are saved to one file",
            store.name(),
            listing.unlisted_prefix
        ));
    }
    Ok(contents)
}

fn read_members(store: &Arc<dyn Store>, members: &[Arc<Member>]) -> Result<Contents> {
    if let Some(pickle) = torch::find_pickle(members) {
        return torch::read_archive(store, pickle, members);
    }
    if numpy::holds_arrays(members) {
        return numpy::read_archive(members);
    }
    Err(Error::new(
        ErrorKind::NotACheckpoint,
        "a ZIP archive that is neither torch's nor NumPy's",
        "unpack it, and give the folder or file inside",
    ))
}
