//! Makes each side stand for what training did: `--updates` and `--base`.
//!
//! The base is subtracted only when a pair is lined up, since it must be taken from both or neither.

use super::Sides;
use super::lora::{self, Adapter};
use crate::checkpoint::{Checkpoint, Update};
use crate::error::{Error, Result};

/// Each side as its adapter's ΔW.
pub(super) fn of_adapters(sides: &Sides) -> Result<Sides> {
    Ok(Sides {
        before: Adapter::read(sides.before.clone())?.updates()?,
        after: Adapter::read(sides.after.clone())?.updates()?,
    })
}

/// Fails unless both sides are adapters.
pub(super) fn require_adapters(sides: &Sides) -> Result<()> {
    for side in [&sides.before, &sides.after] {
        if factor_names(side).next().is_none() {
            let cause = "--updates compares two LoRA adapters, and this is none";
            let advice = "to compare what full fine-tunes did, give --base BASE instead";
            return Err(Error::usage(cause, advice).in_file(side.source()));
        }
    }
    Ok(())
}

/// Puts `base`, with the adapter merged in, in the place of each side that is an adapter.
pub(super) fn merge_adapters(sides: &Sides, base: &Checkpoint) -> Result<Sides> {
    Ok(Sides {
        before: merged(&sides.before, &sides.after, base)?,
        after: merged(&sides.after, &sides.before, base)?,
    })
}

/// Gives each tensor its namesake in `base`.
pub(super) fn attach_base(sides: &Sides, base: &Checkpoint) -> Result<Sides> {
    for side in [&sides.before, &sides.after] {
        // A converter reorders and shifts values, so the base would be in another layout.
        if side.origin().is_gguf != base.origin().is_gguf {
            let cause = format!("only one of it and \"{}\" is GGUF", side.source());
            let advice = "with --base, give three GGUF files or none";
            return Err(Error::usage(cause, advice).in_file(base.source()));
        }
    }
    let sides = Sides {
        before: with_base(&sides.before, base)?,
        after: with_base(&sides.after, base)?,
    };
    if !shares_a_tensor(&sides.before) && !shares_a_tensor(&sides.after) {
        let cause = "it shares no float tensor, by name and shape, with BEFORE or AFTER";
        let advice = "give --base the checkpoint that both were trained from";
        return Err(Error::usage(cause, advice).in_file(base.source()));
    }
    Ok(sides)
}

fn merged(side: &Checkpoint, other: &Checkpoint, base: &Checkpoint) -> Result<Checkpoint> {
    if !is_adapter_for(side, base) {
        return Ok(side.clone());
    }
    let other = if is_adapter_for(other, base) {
        base
    } else {
        other
    };
    Adapter::read(side.clone())?.updates_to(base, other)
}

/// If the base has the same factors, they are just tensors that were trained further.
fn is_adapter_for(side: &Checkpoint, base: &Checkpoint) -> bool {
    factor_names(side).any(|name| base.catalog().get(name).is_none())
}

fn factor_names(side: &Checkpoint) -> impl Iterator<Item = &str> {
    let names = side.tensors().map(|tensor| tensor.stored_name());
    names.filter(|name| lora::is_factor(name))
}

fn with_base(side: &Checkpoint, base: &Checkpoint) -> Result<Checkpoint> {
    let mut tensors = side.to_tensors();
    for tensor in &mut tensors {
        if tensor.history.update.is_none() {
            tensor.history.update = Some(base.update_of(tensor, None));
        }
    }
    side.with_tensors(tensors)
}

fn shares_a_tensor(side: &Checkpoint) -> bool {
    let mut updates = side.tensors().map(|tensor| &tensor.history.update);
    updates.any(|update| matches!(update, Some(Update::Since(_))))
}
