//! How much of an adapter's update a tensor holds, block by block.

use super::block::{BLOCK, Scratch, with_scratch};
use super::cpu::level;
use super::elements::Elements;
use super::moments::AppliedSums;
use super::{plain, vector};

/// With D = merged − base, the sums of (after − base)·D and of D², over finite positions.
pub(crate) fn applied(base: Elements, merged: Elements, after: Elements) -> AppliedSums {
    with_scratch(|scratch| {
        let mut total = AppliedSums::default();
        let blocks = base
            .chunks(BLOCK)
            .zip(merged.chunks(BLOCK))
            .zip(after.chunks(BLOCK));
        for ((base, merged), after) in blocks {
            total.merge(&applied_in_block(base, merged, after, scratch));
        }
        total
    })
}

fn applied_in_block(
    base: Elements,
    merged: Elements,
    after: Elements,
    scratch: &mut Scratch,
) -> AppliedSums {
    if let Some(base) = base.exact_f32(&mut scratch.base)
        && let Some(merged) = merged.exact_f32(&mut scratch.before)
        && let Some(after) = after.exact_f32(&mut scratch.after)
        && let Some(sums) = vector::applied(level(), base, merged, after)
    {
        return sums;
    }
    plain::applied(base, merged, after)
}
