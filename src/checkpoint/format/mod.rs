//! One file per format, each turning a store into [`Contents`]; and which files a path stands for.

mod gguf;
mod list;
mod numpy;
mod safetensors;
pub(super) mod sniff;
mod torch;

use std::sync::Arc;

use super::{Content, Contents, Tensor};
pub(crate) use gguf::{Split, check_whole};

use crate::error::{Error, ErrorKind, Result};
use crate::store::{self, Store};
use list::{Summary, summarized};
use sniff::Format;

/// The name of a tensor that is saved by itself, so that two such files pair.
const LONE_TENSOR: &str = "tensor";

/// Reads one file of tensors, whatever it is called.
pub(crate) fn read_file(store: &Arc<dyn Store>) -> Result<Contents> {
    let read = || match sniff::format(store.as_ref())? {
        Format::Safetensors => safetensors::read(store),
        Format::Gguf => gguf::read(store),
        Format::Npy => numpy::read_array(store),
        Format::Pickle => torch::read_legacy(store),
        Format::Zip => read_zip(store),
        Format::Index => Err(sniff::unexpected_json()),
    };
    // A file that is being written looks broken; the cause to name is the writing.
    let mut contents =
        read().or_else(|error| store.verify().and(Err(error.in_file(store.name()))))?;
    contents.stores.push(store.clone());
    Ok(contents)
}

fn read_zip(store: &Arc<dyn Store>) -> Result<Contents> {
    let members = store::members(store)?;
    match torch::pickle_of(&members) {
        Some(pickle) => torch::read_archive(store, pickle, &members),
        None if members.iter().any(|member| member.path.ends_with(".npy")) => {
            numpy::read_archive(&members)
        }
        None => Err(Error::new(
            ErrorKind::NotACheckpoint,
            "a ZIP archive that is neither torch's nor NumPy's",
            "unpack it, and give the folder or file inside",
        )),
    }
}
