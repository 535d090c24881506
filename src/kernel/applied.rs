//! How much of an adapter's update a tensor holds, block by block.

use super::block::{BLOCK, Scratch, with_scratch};
use super::cpu::level;
use super::elements::Elements;
use super::moments::AppliedSums;
use super::{plain, vector};

/// The [`AppliedSums`] of three runs of one length. `rounding` is the share of its size by which
/// rounding may have moved a merged value.
pub(crate) fn applied(
    base: Elements,
    merged: Elements,
    after: Elements,
    rounding: f64,
) -> AppliedSums {
    with_scratch(|scratch| {
        let mut total = AppliedSums::default();
        let blocks = base
            .chunks(BLOCK)
            .zip(merged.chunks(BLOCK))
            .zip(after.chunks(BLOCK));
        for ((base, merged), after) in blocks {
            total.merge(&applied_in_block(base, merged, after, rounding, scratch));
        }
        total
    })
}

fn applied_in_block(
    base: Elements,
    merged: Elements,
    after: Elements,
    rounding: f64,
    scratch: &mut Scratch,
) -> AppliedSums {
    if let Some(base) = base.exact_f32(&mut scratch.base)
        && let Some(merged) = merged.exact_f32(&mut scratch.before)
        && let Some(after) = after.exact_f32(&mut scratch.after)
        && let Some(sums) = vector::applied(level(), base, merged, after, rounding)
    {
        return sums;
    }
    plain::applied(base, merged, after, rounding)
}
