//! The folders that distributed trainers write, known by the names of their files.
//!
//! | a folder with | is |
//! |---|---|
//! | `.metadata` or `__0_0.distcp` | a save of [`dcp`] |
//! | `shard-00001-model-00001-of-00001.safetensors` | the same, as [`sharded_safetensors`] |
//! | `model_world_size_2_rank_0.pt`, or that in `actor/` | [`verl`]'s |
//! | `zero_pp_rank_0_mp_rank_00_optim_states.pt` | a step of [`deepspeed`] |
//! | `latest` or `latest_checkpointed_iteration.txt` | a run, which stands for the step that is named there |

mod dcp;
mod deepspeed;
mod ranks;
mod sharded_safetensors;
mod verl;

use super::dir::{Dir, confined_path};
use super::listing::Listing;
use super::{file_names, layout, manifest};
use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::zero::needs_model_code;
use crate::error::{Error, ErrorKind, Result};
use crate::store::NamedFile;
pub(super) use dcp::read_indexed;

/// The files in which DeepSpeed, and then Megatron and verl, name their last finished step.
const LATEST_TAG: &str = "latest";
const LATEST_ITERATION: &str = "latest_checkpointed_iteration.txt";
/// No folder has a longer name, so a longer file is not one of those.
const MAX_TAG_BYTES: u64 = 255;

/// Whether the folder has weights that some loader takes as they are. Those then stand for it, as
/// when transformers' `Trainer` saves a model beside DeepSpeed's state.
fn has_exported_weights(listing: &Listing) -> Result<bool> {
    if listing.len().is_none() {
        return Ok(layout::find(listing, None)?.is_some());
    }
    let exported = listing.matching(|file| {
        file_names::loader_of(file).is_some()
            || (file_names::is_safetensors(file)
                && !file_names::is_trainer_state(file)
                && !sharded_safetensors::is_shard(file))
    });
    Ok(!exported.is_empty() || manifest::configured_weights(listing)?.is_some())
}

/// Whether a file stands for its whole folder. Fails for one that means nothing without it.
pub(super) fn is_index(file: &NamedFile) -> Result<bool> {
    if file.name.ends_with(dcp::DATA_SUFFIX) {
        let error = Error::new(
            ErrorKind::NotACheckpoint,
            "this is one rank's data of a torch.distributed.checkpoint",
            "give its folder",
        );
        return Err(error.in_file(file.store.name()));
    }
    Ok(file.name == dcp::METADATA)
}

/// Reads the headers of a trainer's folder. `None` if it is not one.
pub(super) fn read(listing: &Listing) -> Result<Option<Contents>> {
    if has_exported_weights(listing)? {
        return Ok(None);
    }
    if let Some(contents) = read_step(listing)? {
        return Ok(Some(contents));
    }
    let may_be_model =
        |file: &str| file_names::is_readable(file) && !file_names::is_trainer_state(file);
    if !listing.matching(may_be_model).is_empty() {
        return Ok(None);
    }
    let Some(step) = latest_step(listing)? else {
        return Ok(None);
    };
    let prefix = listing.dir.path_of(&format!("{}/", step.folder));
    let step_listing = Listing::of(listing.dir.at(&prefix))?;
    let Some(mut contents) = read_step(&step_listing)? else {
        if step_listing.len() == Some(0) {
            let why = format!("{} names it", step.named_in);
            return Err(listing.dir.missing(&step.folder, &why));
        }
        return Ok(None);
    };
    let run = listing.dir.label("");
    let Step { folder, named_in } = step;
    let note = format!("{run} stands for its {folder}, which {named_in} names");
    contents.notes.push(note);
    Ok(Some(contents))
}

fn read_step(listing: &Listing) -> Result<Option<Contents>> {
    let readers = [
        dcp::read,
        sharded_safetensors::read,
        verl::read,
        deepspeed::read,
    ];
    for read in readers {
        if let Some(contents) = read(listing)? {
            return Ok(Some(contents));
        }
    }
    refuse_megatron_ranks(listing.dir)?;
    Ok(None)
}

/// Megatron's older format has a folder for each rank, and does not say along which axes they split.
fn refuse_megatron_ranks(dir: Dir) -> Result<()> {
    for second_rank in ["mp_rank_01", "mp_rank_01_000", "mp_rank_00_001"] {
        if dir
            .open(&format!("{second_rank}/model_optim_rng.pt"))?
            .is_some()
        {
            let error = needs_model_code("its ranks are tensor- or pipeline-parallel");
            return Err(error.in_file(dir.label("")));
        }
    }
    Ok(())
}

/// One step of a run.
struct Step {
    folder: String,
    named_in: &'static str,
}

fn latest_step(listing: &Listing) -> Result<Option<Step>> {
    if let Some(tag) = read_tag(listing, LATEST_TAG)? {
        return Ok(Some(Step {
            folder: tag,
            named_in: LATEST_TAG,
        }));
    }
    let Some(mut folder) = read_tag(listing, LATEST_ITERATION)? else {
        return Ok(None);
    };
    // Megatron may also write `release`, which is its folder's name.
    if let Ok(step) = folder.parse::<u64>() {
        folder = format!("global_step_{step}");
        if !listing
            .dir
            .folder
            .subfolders(listing.dir.prefix)?
            .contains(&folder)
        {
            folder = format!("iter_{step:07}");
        }
    }
    Ok(Some(Step {
        folder,
        named_in: LATEST_ITERATION,
    }))
}

fn read_tag(listing: &Listing, file: &str) -> Result<Option<String>> {
    if !listing.has(file)? {
        return Ok(None);
    }
    let store = listing.open(file)?;
    if store.len() > MAX_TAG_BYTES {
        return Ok(None);
    }
    let text = store.text()?;
    let tag = text.trim();
    match confined_path(tag) {
        Some(folder) => Ok(Some(folder)),
        None => {
            let cause = format!("it names \"{tag}\", which is no folder within its own");
            Err(Error::invalid(cause).in_file(store.name()))
        }
    }
}
