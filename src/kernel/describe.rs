//! The statistics of one tensor, block by block.

use fearless_simd::Level;

use super::block::{BLOCK, Scratch, block_starts, with_scratch};
use super::cpu::level;
use super::elements::Elements;
use super::moments::Moments;
use super::plain;
use super::vector::{self, Floats, masked_f64};

/// The statistics of `values`, whose first element is at position `start` of its tensor.
pub(crate) fn describe(values: Elements, start: u64) -> Moments {
    describe_with(level(), values, start)
}

/// As [`describe`], with a given instruction set.
pub(super) fn describe_with(level: Level, values: Elements, start: u64) -> Moments {
    with_scratch(|scratch| {
        let mut total = Moments::default();
        for (block, start) in values.chunks(BLOCK).zip(block_starts(start)) {
            total.merge(&describe_block(level, block, start, scratch));
        }
        total
    })
}

fn describe_block(level: Level, block: Elements, start: u64, scratch: &mut Scratch) -> Moments {
    if let Some(floats) = Floats::of(level, block, &mut scratch.before)
        && let Some(moments) = vector::describe(level, floats)
    {
        return moments;
    }
    if let Some(values) = block.exact_f64(&mut scratch.before, &mut scratch.wide_before)
        && let Some(moments) = masked_f64::describe(level, values, start)
    {
        return moments;
    }
    plain::describe(block, start)
}
