//! A folder that `HuggingFaceStorageWriter` wrote from every rank, and did not consolidate.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::sharded_safetensors;
use crate::checkpoint::resolve::listing::Listing;
use crate::error::Result;

/// What a file's name says: which of the consolidated model's files it has one rank's share of.
struct ModelFile {
    number: u64,
    count: u64,
}

impl ModelFile {
    fn of(file: &str) -> Option<Self> {
        static SHARD: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"^shard-[0-9]+-model-([0-9]+)-of-([0-9]+)\.safetensors$";
            Regex::new(pattern).expect("a valid regex")
        });
        let (_, [number, count]) = SHARD.captures(file)?.extract();
        Some(Self {
            number: number.parse().ok()?,
            count: count.parse().ok()?,
        })
    }
}

pub(super) fn is_shard(file: &str) -> bool {
    ModelFile::of(file).is_some()
}

/// A pattern for the files of the first model file of which no rank has a share.
fn first_gap(names: &[String]) -> Option<String> {
    let files = Vec::from_iter(names.iter().filter_map(|name| ModelFile::of(name)));
    let count = files.iter().map(|file| file.count).max()?;
    let numbers = BTreeSet::from_iter(files.iter().map(|file| file.number));
    let number = (1..=count).find(|number| !numbers.contains(number))?;
    Some(format!(
        "shard-*-model-{number:05}-of-{count:05}.safetensors"
    ))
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
    if let Some(gap) = first_gap(&names) {
        return Err(dir.missing(&gap, "the numbers of the other files promise it"));
    }
    let folder = dir.label("");
    let mut contents =
        sharded_safetensors::assemble(files).map_err(|error| error.in_file(&folder))?;
    contents.notes.push(format!(
        "{folder} does not say how many ranks saved it, so a lost file shows only where it leaves a hole"
    ));
    Ok(Some(contents))
}
