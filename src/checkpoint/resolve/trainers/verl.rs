//! A folder of state dicts that each rank saved for itself, under verl's names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::ranks;
use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::rank_files::{self, RankFile};
use crate::checkpoint::resolve::listing::Listing;
use crate::error::Result;

/// Where a step has the model that is being trained. The critic lies beside it.
const ACTOR_FOLDER: &str = "actor/";
/// All that a step has outside the models' folders: the state of its data loader.
const LOADER_STATE: &str = "data.pt";

/// `None` if the folder is neither a model's nor a step's.
pub(super) fn read(listing: &Listing) -> Result<Option<Contents>> {
    if listing
        .weight_files()
        .iter()
        .any(|file| file != LOADER_STATE)
    {
        return read_model(listing);
    }
    let prefix = listing.dir.path_of(ACTOR_FOLDER);
    read_model(&Listing::of(listing.dir.at(&prefix))?)
}

fn read_model(listing: &Listing) -> Result<Option<Contents>> {
    let dir = listing.dir;
    // The optimizer's files tell the size too, so that the loss of all the model's is seen.
    let saved = listing.matching(|file| world_size_of(file).is_some());
    let found = Vec::from_iter(saved.iter().filter(|file| file.starts_with("model_")));
    let first = found.first().copied().or(saved.first());
    let Some(size) = first.and_then(|file| world_size_of(file)) else {
        return Ok(None);
    };

    let names = ranks::file_names(size, |rank| {
        format!("model_world_size_{size}_rank_{rank}.pt")
    })
    .map_err(|error| error.in_file(dir.label("")))?;
    let expected = BTreeSet::from_iter(&names);
    if let Some(other) = found.into_iter().find(|file| !expected.contains(file)) {
        let cause = format!("this is none of the {size} ranks of the other");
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
