//! A folder of state dicts that each rank saved for itself, under verl's names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::ranks;
use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::rank_files::{self, RankFile};
use crate::checkpoint::resolve::listing::Listing;
use crate::error::Result;

/// `None` if the folder is not such a save.
pub(super) fn read(listing: &Listing) -> Result<Option<Contents>> {
    let dir = listing.dir;
    let rank_files = listing.matching(|file| world_size_of(file).is_some());
    let model_files = Vec::from_iter(rank_files.iter().filter(|file| file.starts_with("model_")));
    // The optimizer's files tell the size too, so that the loss of all the model's is seen.
    let witness = model_files.first().copied().or(rank_files.first());
    let Some(size) = witness.and_then(|file| world_size_of(file)) else {
        return Ok(None);
    };

    let names = ranks::file_names(size, |rank| {
        format!("model_world_size_{size}_rank_{rank}.pt")
    })
    .map_err(|error| error.in_file(dir.label("")))?;
    let expected = BTreeSet::from_iter(&names);
    if let Some(other) = model_files
        .into_iter()
        .find(|file| !expected.contains(file))
    {
        let cause = format!("one is of {size} ranks, and this file is not of that one");
        return Err(ranks::stale(dir, other, &cause));
    }
    let why = format!("{size} ranks saved the model");
    let files = ranks::read_each(dir, &names, &why, RankFile::read)?;
    let mut contents = rank_files::assemble(files).map_err(|error| error.in_file(dir.label("")))?;
    contents.own_every_file();
    Ok(Some(contents))
}

/// The number of ranks, by the name of any file that each of them saves.
fn world_size_of(file: &str) -> Option<u64> {
    static RANK_FILE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:model|optim|extra_state)_world_size_([1-9][0-9]*)_rank_[0-9]+\.pt$";
        Regex::new(pattern).expect("a valid regex")
    });
    let (_, [size]) = RANK_FILE.captures(file)?.extract();
    size.parse().ok()
}
