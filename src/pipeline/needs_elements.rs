//! Refuses what cannot be judged from a fingerprint, before anything is read.

use super::options::Options;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::policy::{Denial, Limit};
use crate::transform::Sides;

/// Fails if an input is a fingerprint, and the options need its elements.
pub(super) fn check(inputs: &Sides, options: &Options) -> Result<()> {
    if let Some(setting) = needs_both_sides(options) {
        refuse(&inputs.before, &setting)?;
        refuse(&inputs.after, &setting)?;
    }
    if options.policy.cast.is_some() {
        refuse(&inputs.before, "--cast")?;
    }
    if options.policy.deny.contains(&Denial::Untied) {
        refuse(&inputs.after, "--deny untied")?;
    }
    if let Some(base) = &options.base {
        refuse(base, "--base")?;
    }
    Ok(())
}

/// Fails if `checkpoint` is a fingerprint. `setting` is the flag or the command that needs more.
pub(super) fn refuse(checkpoint: &Checkpoint, setting: &str) -> Result<()> {
    if !checkpoint.is_fingerprint() {
        return Ok(());
    }
    let error = Error::usage(
        format!("{setting} needs the elements, and this is a fingerprint"),
        "give the checkpoint itself; a fingerprint can gate --max-rel-l2, --frozen and --expect-changed",
    );
    Err(error.in_file(checkpoint.source()))
}

fn needs_both_sides(options: &Options) -> Option<String> {
    for limit in Limit::ALL {
        let follows_from_digests = matches!(
            limit,
            Limit::MaxRelL2 | Limit::MaxMeanDelta | Limit::MaxStdDelta
        );
        if options.policy.sets(limit) && !follows_from_digests {
            return Some(format!("--{}", limit.name()));
        }
    }
    for denial in &options.policy.deny {
        // `unrelated` goes by a cosine.
        if denial.needs_explain() || *denial == Denial::Unrelated {
            return Some(format!("--deny {}", denial.name()));
        }
    }
    let flag = if options.explain {
        "--explain"
    } else if options.lora.is_some() {
        "--lora"
    } else if options.updates {
        "--updates"
    } else if options.base.is_some() {
        "--base"
    } else if options.whole {
        "--whole"
    } else {
        return None;
    };
    Some(flag.to_owned())
}
