//! One file per format, each turning a store into [`Contents`]; and which files a path stands for.

mod contents;
mod folder;
mod layout;
mod safetensors;
mod shards;
mod sniff;

use std::sync::Arc;

pub(crate) use contents::{Content, Contents, Tensor};
pub(crate) use folder::read_place;
pub(crate) use shards::Dir;

use crate::error::Result;
use crate::store::Store;
use sniff::Format;

/// Reads one file of tensors, whatever it is called.
pub(crate) fn read_file(store: &Arc<dyn Store>) -> Result<Contents> {
    let read = || match sniff::format(store.as_ref())? {
        Format::Safetensors => safetensors::read(store),
        Format::Index => Err(sniff::unexpected_json()),
    };
    // A file that is being written looks broken; the cause to name is the writing.
    let mut contents = read().or_else(|error| store.verify().and(Err(error.in_file(store.name()))))?;
    contents.stores.push(store.clone());
    Ok(contents)
}
