//! The folders that distributed trainers write, known by the names of their files. The first row that
//! fits decides.
//!
//! | a folder with | is |
//! |---|---|
//! | weights under a name that a loader looks for | no trainer's: that export stands for it |
//! | `.metadata` or `__0_0.distcp` | a save of [`dcp`] |
//! | `shard-00001-model-00001-of-00001.safetensors` | the same, as [`sharded_safetensors`] |
//! | `model_world_size_2_rank_0.pt` | [`verl`]'s |
//! | `zero_pp_rank_0_mp_rank_00_optim_states.pt` | a step of [`deepspeed`] |
//! | `actor/`, `latest` or `latest_checkpointed_iteration.txt` | a [`pointer`](mod@pointer) to a folder that is one of those |

mod dcp;
mod deepspeed;
mod pointer;
mod ranks;
mod sharded_safetensors;
mod verl;

use super::listing::Listing;
use super::{file_names, layout, manifest};
use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::zero::needs_model_code;
use crate::error::{Error, ErrorKind, Result};
use crate::store::NamedFile;
pub(super) use dcp::read_indexed;

/// The longest chain of pointers: a run names its step, whose `actor/` has a `dist_ckpt/`.
const MAX_POINTERS: usize = 3;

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
    if has_export(listing)? {
        return Ok(None);
    }
    read_through_pointers(listing, MAX_POINTERS)
}

/// As when transformers' `Trainer` saves a model beside DeepSpeed's state.
fn has_export(listing: &Listing) -> Result<bool> {
    if listing.len().is_none() {
        return Ok(layout::find(listing, None)?.is_some());
    }
    let usual = listing.matching(|file| file_names::loader_of(file).is_some());
    Ok(!usual.is_empty() || manifest::configured_weights(listing)?.is_some())
}

fn read_through_pointers(listing: &Listing, pointers_left: usize) -> Result<Option<Contents>> {
    if let Some(contents) = read_save(listing)? {
        // Other torch files lie beside many saves, but a safetensors file would be an export.
        let rivals = listing.matching(|file| {
            file_names::is_safetensors(file)
                && !file_names::is_trainer_state(file)
                && !sharded_safetensors::is_shard(file)
        });
        refuse_rivals(listing, &rivals)?;
        return Ok(Some(contents));
    }
    if pointers_left == 0 {
        return Ok(None);
    }
    let Some(pointer) = pointer::find(listing)? else {
        return Ok(None);
    };
    let prefix = listing.dir.path_of(&format!("{}/", pointer.folder));
    let target = Listing::of(listing.dir.at(&prefix))?;
    let rivals = listing.matching(pointer::may_be_model);
    let Some(mut contents) = read_through_pointers(&target, pointers_left - 1)? else {
        let weight_files = listing.weight_files();
        let has_onnx_model = weight_files.iter().any(|file| file_names::is_onnx(file));
        if rivals.is_empty() && !has_onnx_model {
            return Err(pointer.dead_end(listing, &target));
        }
        return Ok(None);
    };
    refuse_rivals(listing, &rivals)?;
    contents.notes.extend(pointer.note(listing));
    Ok(Some(contents))
}

fn read_save(listing: &Listing) -> Result<Option<Contents>> {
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
    refuse_megatron_ranks(listing)?;
    Ok(None)
}

/// Either may be the model, so neither is passed over for the other.
fn refuse_rivals(listing: &Listing, rivals: &[String]) -> Result<()> {
    let Some(rival) = rivals.first() else {
        return Ok(());
    };
    let error = Error::new(
        ErrorKind::Ambiguous,
        format!("the folder holds both a distributed checkpoint and {rival}"),
        "name that file, or else the save's .metadata or its step's folder",
    );
    Err(error.in_file(listing.dir.label("")))
}

/// Megatron's older format has a folder for each rank, and does not say along which axes they split.
fn refuse_megatron_ranks(listing: &Listing) -> Result<()> {
    let dir = listing.dir;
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
