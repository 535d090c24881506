//! A folder of `torch.distributed.checkpoint`, with what Megatron adds to it.

use super::ranks;
use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::dcp::{self, Files, Metadata};
use crate::checkpoint::resolve::dir::{Dir, confined_path};
use crate::checkpoint::resolve::listing::Listing;
use crate::error::{Error, ErrorKind, Result};
use crate::text::json;
use crate::workers;

pub(super) const METADATA: &str = ".metadata";
pub(super) const DATA_SUFFIX: &str = ".distcp";
/// Megatron's name for its format, and its state that is not sharded.
const MEGATRON_CONFIG: &str = "metadata.json";
const MEGATRON_COMMON: &str = "common.pt";

/// `None` if the folder is not such a save.
pub(super) fn read(listing: &Listing) -> Result<Option<Contents>> {
    let backend = megatron_backend(listing)?;
    if let Some(backend) = &backend
        && backend != "torch_dist"
    {
        // Its `common.pt` would pass for the whole checkpoint.
        let error = Error::new(
            ErrorKind::Unsupported,
            format!("stdiff does not read Megatron's format \"{backend}\""),
            "load it, and save it as torch_dist",
        );
        return Err(error.in_file(listing.dir.label(MEGATRON_CONFIG)));
    }

    let has_other_signs = backend.is_some() || !data_files(listing).is_empty();
    // Other programs write a `.metadata` too, beside weights of their own.
    let metadata_is_ours = has_other_signs || listing.weight_files().is_empty();
    if metadata_is_ours && listing.dir.open(METADATA)?.is_some() {
        return read_indexed(listing).map(Some);
    }
    if has_other_signs {
        return read_by_indexes(listing, &indexes_of_ranks(listing)?).map(Some);
    }
    Ok(None)
}

/// Reads a folder that has a `.metadata`.
pub(in crate::checkpoint::resolve) fn read_indexed(listing: &Listing) -> Result<Contents> {
    read_by_indexes(listing, &[METADATA.to_owned()])
}

fn read_by_indexes(listing: &Listing, index_files: &[String]) -> Result<Contents> {
    let dir = listing.dir;
    let indexes = ranks::read_each(dir, index_files, "other ranks have theirs", Metadata::read)?;
    let files = open_files(dir, &indexes)?;
    let mut contents = dcp::assemble(indexes, &files, dir.folder.concurrency())
        .map_err(|error| error.in_file(dir.label(&index_files[0])))?;

    let common = listing.existing(&[MEGATRON_COMMON.to_owned()])?;
    for common in dir.read_files(&common, "the folder lists it")? {
        contents.absorb(common, "");
    }
    // A writer's thread that had nothing to write leaves an empty file.
    let mut unlisted = data_files(listing);
    unlisted.retain(|file| !files.contains_key(file));
    for store in listing.open_all(&unlisted)? {
        if store.len() == 0 {
            contents.stores.push(store);
        }
    }
    contents.own_every_file();
    Ok(contents)
}

fn data_files(listing: &Listing) -> Vec<String> {
    listing.matching(|file| file.ends_with(DATA_SUFFIX))
}

/// The format that Megatron says it has saved in. `None` if the folder is not Megatron's.
fn megatron_backend(listing: &Listing) -> Result<Option<String>> {
    /// Its real ones have four short keys.
    const MAX_CONFIG_BYTES: u64 = 64 << 10;
    if !listing.has(MEGATRON_CONFIG)? {
        return Ok(None);
    }
    let store = listing.open(MEGATRON_CONFIG)?;
    if store.len() > MAX_CONFIG_BYTES {
        return Ok(None);
    }
    let config = json::parse(&store.text()?).unwrap_or_default();
    Ok(config["sharded_backend"].as_str().map(str::to_owned))
}

/// With `use_collectives=False`, each rank lists its own chunks.
fn indexes_of_ranks(listing: &Listing) -> Result<Vec<String>> {
    let files = listing.matching(|file| rank_of(file).is_some());
    let has_index = files.iter().any(|file| file.ends_with(METADATA));
    if !has_index {
        let error = Error::new(
            ErrorKind::NotFound,
            "missing, though the folder has the data files of torch.distributed.checkpoint",
            "it is written last, so the save did not finish, or a copy left out hidden files",
        );
        return Err(error.in_file(listing.dir.label(METADATA)));
    }
    let last_rank = files.iter().filter_map(|file| rank_of(file)).max();
    let count = last_rank.map_or(0, |rank| rank.saturating_add(1));
    let names = ranks::file_names(count, |rank| format!("__{rank}{METADATA}"));
    names.map_err(|error| error.in_file(listing.dir.label("")))
}

/// The rank in `__3.metadata` or `__3_0.distcp`.
fn rank_of(file: &str) -> Option<u64> {
    let name = file.strip_prefix("__")?;
    let rank = match name.strip_suffix(METADATA) {
        Some(rank) => rank,
        None => name.strip_suffix(DATA_SUFFIX)?.split_once('_')?.0,
    };
    rank.parse().ok()
}

fn open_files(dir: Dir, indexes: &[Metadata]) -> Result<Files> {
    let mut stored_paths = Vec::new();
    for index in indexes {
        for path in index.files() {
            let Some(file) = confined_path(path) else {
                let cause = format!("it names \"{path}\", which is outside its folder");
                return Err(Error::invalid(cause).in_file(index.name()));
            };
            stored_paths.push((path, file));
        }
    }
    let opened = workers::map(dir.folder.concurrency(), &stored_paths, |(path, file)| {
        let store = dir.require(file, "the save's metadata names it")?;
        Ok(((*path).to_owned(), store))
    })?;
    Ok(Files::from_iter(opened))
}
