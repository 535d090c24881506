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
    let has_data = !listing
        .matching(|file| file.ends_with(DATA_SUFFIX))
        .is_empty();
    let is_save = has_data || is_megatron(listing)?;
    // Other programs write a `.metadata` too, beside weights of their own.
    if !is_save && !listing.weight_files().is_empty() {
        return Ok(None);
    }
    if listing.dir.open(METADATA)?.is_some() {
        return read_indexed(listing).map(Some);
    }
    if !is_save {
        return Ok(None);
    }
    read_lists(listing, &lists_of_ranks(listing)?).map(Some)
}

/// Reads a folder that has a `.metadata`.
pub(in crate::checkpoint::resolve) fn read_indexed(listing: &Listing) -> Result<Contents> {
    read_lists(listing, &[METADATA.to_owned()])
}

fn read_lists(listing: &Listing, list_files: &[String]) -> Result<Contents> {
    let dir = listing.dir;
    let lists = ranks::read_each(dir, list_files, "other ranks have theirs", Metadata::read)?;
    let files = open_files(dir, &lists)?;
    let mut contents = dcp::assemble(lists, &files, dir.folder.concurrency())
        .map_err(|error| error.in_file(dir.label(&list_files[0])))?;
    if is_megatron(listing)? && listing.has(MEGATRON_COMMON)? {
        for common in dir.read_files(&[MEGATRON_COMMON.to_owned()], "the folder lists it")? {
            contents.absorb(common, "");
        }
    }
    contents.own_every_file();
    Ok(contents)
}

/// Fails for Megatron's other formats, whose `common.pt` would pass for the whole checkpoint.
fn is_megatron(listing: &Listing) -> Result<bool> {
    /// Its real ones have four short keys.
    const MAX_CONFIG_BYTES: u64 = 64 << 10;
    if !listing.has(MEGATRON_CONFIG)? {
        return Ok(false);
    }
    let store = listing.open(MEGATRON_CONFIG)?;
    if store.len() > MAX_CONFIG_BYTES {
        return Ok(false);
    }
    let Ok(config) = json::parse(&store.text()?) else {
        return Ok(false);
    };
    match config["sharded_backend"].as_str() {
        None => Ok(false),
        Some("torch_dist") => Ok(true),
        Some(backend) => {
            let error = Error::new(
                ErrorKind::Unsupported,
                format!("stdiff does not read Megatron's format \"{backend}\""),
                "load it, and save it as torch_dist",
            );
            Err(error.in_file(store.name()))
        }
    }
}

/// With `use_collectives=False`, each rank lists its own chunks.
fn lists_of_ranks(listing: &Listing) -> Result<Vec<String>> {
    if listing
        .matching(|file| rank_of(file).is_some() && file.ends_with(METADATA))
        .is_empty()
    {
        let error = Error::new(
            ErrorKind::NotFound,
            "missing, though the folder has the data files of torch.distributed.checkpoint",
            "it is written last, so the save did not finish, or a copy left out hidden files",
        );
        return Err(error.in_file(listing.dir.label(METADATA)));
    }
    let files = listing.matching(|file| rank_of(file).is_some());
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

fn open_files(dir: Dir, lists: &[Metadata]) -> Result<Files> {
    let mut stored_paths = Vec::new();
    for list in lists {
        for path in list.files() {
            let Some(file) = confined_path(path) else {
                let cause = format!("it names \"{path}\", which is outside its folder");
                return Err(Error::invalid(cause).in_file(list.name()));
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
