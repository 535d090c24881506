//! The folder of one step of DeepSpeed ZeRO.

use std::collections::BTreeSet;

use super::ranks;
use crate::checkpoint::Contents;
use crate::checkpoint::format::distributed::zero::{
    self, ModelState, Partition, Partitioning, needs_model_code,
};
use crate::checkpoint::resolve::listing::Listing;
use crate::error::{Error, Result};

const OPTIMIZER_SUFFIX: &str = "_optim_states.pt";
const MODEL_SUFFIX: &str = "_model_states.pt";
/// The first and only rank of tensor parallelism, as every file's name has it.
const SOLE_MODEL_RANK: &str = "mp_rank_00";
/// What the name of a file of one data-parallel rank starts with, after any `bf16_`.
const RANK_PREFIX: &str = "zero_pp_rank_";
/// The optimizer's files of a run in BF16 have this before that.
const BF16_PREFIX: &str = "bf16_";

const UNREAD: &str = "ZeRO's master weights are compared, and not their 16-bit copy, the optimizer's moments or any client_state";

/// `None` if the folder is not such a step.
pub(super) fn read(listing: &Listing) -> Result<Option<Contents>> {
    let dir = listing.dir;
    let in_folder = |error: Error| error.in_file(dir.label(""));
    let saved = listing.matching(is_saved_by_deepspeed);
    refuse_model_parallelism(&saved).map_err(in_folder)?;
    let Some(prefix) = optimizer_prefix(listing, &saved)? else {
        return Ok(None);
    };

    let optimizer_file = |rank| format!("{prefix}{}", rank_file(rank, OPTIMIZER_SUFFIX));
    let why = "ZeRO keeps the weights in its optimizer's files";
    let mut partitions = ranks::read_each(dir, &[optimizer_file(0)], why, Partition::read)?;
    let count = partitions[0].ranks;
    let optimizer_files = ranks::file_names(count, optimizer_file).map_err(in_folder)?;
    let model_files = match partitions[0].partitioning {
        Partitioning::Groups => vec![format!("{SOLE_MODEL_RANK}{MODEL_SUFFIX}")],
        Partitioning::Parameters => ranks::file_names(count, |rank| rank_file(rank, MODEL_SUFFIX))?,
    };
    let expected = BTreeSet::from_iter(optimizer_files.iter().chain(&model_files));
    if let Some(other) = saved.iter().find(|file| !expected.contains(file)) {
        let cause = format!(
            "one starts with {}, and this file is not of that one",
            optimizer_file(0)
        );
        return Err(ranks::stale(dir, other, &cause));
    }

    let why = format!("{count} ranks saved this step");
    partitions.extend(ranks::read_each(
        dir,
        &optimizer_files[1..],
        &why,
        Partition::read,
    )?);
    let states = ranks::read_each(dir, &model_files, &why, ModelState::read)?;
    let mut contents = zero::assemble(&partitions, states).map_err(in_folder)?;
    // The files hold more than is read here, so they stay among the other files of `--whole`.
    contents.notes.push(UNREAD.to_owned());
    Ok(Some(contents))
}

fn rank_file(rank: u64, suffix: &str) -> String {
    format!("{RANK_PREFIX}{rank}_{SOLE_MODEL_RANK}{suffix}")
}

fn is_saved_by_deepspeed(file: &str) -> bool {
    let is_layer = file.starts_with("layer_") && file.ends_with("model_states.pt");
    let is_state = file.ends_with(OPTIMIZER_SUFFIX) || file.ends_with(MODEL_SUFFIX);
    is_layer || (is_state && file.contains("mp_rank_"))
}

fn refuse_model_parallelism(saved: &[String]) -> Result<()> {
    for file in saved {
        if file.contains("expert_") || file.starts_with("expp_rank_") {
            return Err(needs_model_code("its experts have ranks of their own"));
        }
        if file.starts_with("layer_") {
            return Err(needs_model_code("its layers are the stages of a pipeline"));
        }
        if !file.contains(&format!("{SOLE_MODEL_RANK}_")) {
            return Err(needs_model_code("its ranks are tensor-parallel"));
        }
    }
    Ok(())
}

/// What the names of the optimizer's files start with. `None` if no file is one rank's: a run without
/// ZeRO has one model file, which is an ordinary checkpoint.
fn optimizer_prefix(listing: &Listing, saved: &[String]) -> Result<Option<&'static str>> {
    for prefix in [BF16_PREFIX, ""] {
        let first = format!("{prefix}{}", rank_file(0, OPTIMIZER_SUFFIX));
        let start = format!("{prefix}{RANK_PREFIX}");
        if saved.iter().any(|file| file.starts_with(&start)) || listing.has(&first)? {
            return Ok(Some(prefix));
        }
    }
    Ok(None)
}
