//! A folder that `HuggingFaceStorageWriter` wrote from every rank, and did not consolidate.

use std::sync::LazyLock;

use regex::Regex;

use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::sharded_safetensors;
use crate::checkpoint::resolve::listing::Listing;
use crate::error::Result;

pub(super) fn is_shard(file: &str) -> bool {
    static SHARD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^shard-[0-9]+-model-[0-9]+-of-[0-9]+\.safetensors$").expect("a valid regex")
    });
    SHARD.is_match(file)
}

/// `None` if the folder is not such a save.
pub(super) fn read(listing: &Listing) -> Result<Option<Contents>> {
    let dir = listing.dir;
    // The numbers are padded with zeros, so these are in the order of the ranks.
    let names = listing.matching(is_shard);
    let files = dir.read_files(&names, "the folder lists it")?;
    if !files.iter().any(sharded_safetensors::is_sharded) {
        return Ok(None);
    }
    let folder = dir.label("");
    let mut contents =
        sharded_safetensors::assemble(files).map_err(|error| error.in_file(&folder))?;
    contents.notes.push(format!(
        "{folder} does not say how many ranks saved it, so a lost file shows only where it leaves a hole"
    ));
    Ok(Some(contents))
}
