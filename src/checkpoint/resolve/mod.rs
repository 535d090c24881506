//! What a path stands for, and the reading of it.
//!
//! | the path names | it stands for |
//! |---|---|
//! | a folder with a `model_index.json`, or that file | the [`components`] of a diffusers [`pipeline`] |
//! | a folder with a `modules.json` | the components that are a sentence transformer's [`modules`] |
//! | a folder of shards for each rank, or its `.metadata` | what [`trainers`] makes of it |
//! | any other folder | the [`model`] in it, whose files [`layout`] picks, or else its [`onnx`] model |
//! | a shard [`index`] | the shards that it names |
//! | one part of a split GGUF | all of its [`shards`] |
//! | any other file | itself |
//!
//! A folder also has [`sidecars`], which are metadata, and its other weight files are [`passed_over`].
//! Its [`inventory`] has every file.

mod components;
mod dir;
mod file_names;
mod index;
mod inventory;
mod layout;
mod listing;
mod manifest;
mod model;
mod modules;
mod numbering;
mod onnx;
mod open_ends;
mod passed_over;
mod pipeline;
mod roles;
mod search;
mod shards;
mod sidecars;
mod trainers;
mod variants;

use crate::checkpoint::Contents;
use crate::checkpoint::format::sniff::{self, Format};
use crate::checkpoint::format::{misnaming, read_file_or_fingerprint};
use crate::error::Result;
use crate::store::{NamedFile, Place};
pub(crate) use dir::Dir;
pub(super) use file_names::is_file_name;
pub(crate) use file_names::is_readable;
use file_names::{MODULES_INDEX, PIPELINE_INDEX};
use index::Index;
pub(crate) use inventory::{Inventory, Root};
use listing::Listing;

/// Joins a model's quantized weights with their scales, by the config in the folder that it is given.
///
/// It runs once for each component, before the component's names get their prefix, because each has
/// its own config, which names tensors without that prefix.
pub(crate) type DecodeQuantized<'a> = &'a dyn Fn(&mut Contents, Dir) -> Result<()>;

/// Reads the headers of all that `place` stands for. In a folder, `variant` picks among the weights.
pub(crate) fn read_place(
    place: &Place,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let dir = Dir::of(place);
    match &place.file {
        None => read_folder(dir, variant, decode_quantized),
        Some(file) if trainers::is_index(file)? => read_trainers_index(dir, decode_quantized),
        Some(file) => read_named_file(dir, file, variant, decode_quantized),
    }
}

fn read_folder(
    dir: Dir,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let listing = Listing::of(dir)?;
    let mut contents = if listing.has(PIPELINE_INDEX)? {
        pipeline::components(&listing)?.read(&listing, variant, decode_quantized)?
    } else if listing.has(MODULES_INDEX)? {
        modules::components(&listing)?.read(&listing, variant, decode_quantized)?
    } else if variant.is_none()
        && let Some(sharded) = trainers::read(&listing)?
    {
        model::complete(&listing, sharded, decode_quantized)?
    } else {
        read_model(&listing, variant, decode_quantized)?
    };
    contents.passed_over = passed_over::notes(dir, &contents);
    Ok(contents)
}

/// Reads the save that a `.metadata` lists, whatever else its folder has.
fn read_trainers_index(dir: Dir, decode_quantized: DecodeQuantized) -> Result<Contents> {
    let mut contents = trainers::read_indexed(&Listing::of(dir)?)?;
    decode_quantized(&mut contents, dir)?;
    Ok(contents)
}

/// Reads a folder that has no manifest.
fn read_model(
    listing: &Listing,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let outcome = match layout::find(listing, variant) {
        Ok(Some(layout)) => model::read(listing, layout, decode_quantized),
        Ok(None) => {
            let export = onnx::read_lone(listing, variant, decode_quantized)?;
            return export.ok_or_else(|| layout::not_found(listing, variant));
        }
        Err(error) => Err(error),
    };
    outcome.or_else(|error| onnx::read_instead(error, listing, variant, decode_quantized))
}

/// Reads a file of `dir`, and any other files there that it stands for.
fn read_named_file(
    dir: Dir,
    NamedFile { name, store }: &NamedFile,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let mut contents = match sniff::format(store.as_ref())? {
        Format::Json if name == PIPELINE_INDEX => {
            return read_folder(dir, variant, decode_quantized);
        }
        Format::Json => {
            let mut shards = Index::parse(store.clone())?.read_shards(dir)?;
            shards
                .malformed
                .extend(misnaming(store.name(), Format::Json));
            shards
        }
        _ => read_file_or_fingerprint(store, &|paths| onnx::open_data(dir, name, paths))?,
    };
    let is_split_gguf = contents.gguf.is_some_and(|split| split.files > 1);
    if is_split_gguf && let Some(parts) = numbering::whole_set(name) {
        contents = shards::read(dir, &parts)?;
    }
    decode_quantized(&mut contents, dir)?;
    Ok(contents)
}
