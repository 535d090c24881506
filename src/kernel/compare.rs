//! The statistics of two tensors and of their difference, block by block.

use fearless_simd::Level;

use super::block::{Pair, Scratch, with_scratch};
use super::cpu::level;
use super::describe::describe_with;
use super::elements::Elements;
use super::moments::PairMoments;
use super::plain;
use super::sift::with_sieve;
use super::tally::Tally;
use super::tolerance::Tolerance;
use super::vector::{self, Floats, general, wide};

/// The statistics of two runs of one length, which begin at position `start` of their tensors.
///
/// `tally` also counts where they differ. It is not told of runs whose bytes are equal.
pub(crate) fn compare(
    before: Elements,
    after: Elements,
    start: u64,
    tolerance: Option<Tolerance>,
    tally: Option<&mut Tally>,
) -> PairMoments {
    let pair = Pair {
        before,
        after,
        start,
    };
    compare_with(level(), pair, tolerance, tally)
}

/// As [`compare`], with a given instruction set.
pub(super) fn compare_with(
    level: Level,
    pair: Pair,
    tolerance: Option<Tolerance>,
    tally: Option<&mut Tally>,
) -> PairMoments {
    if pair.before == pair.after {
        return PairMoments::equal(describe_with(level, pair.before, pair.start));
    }
    with_scratch(|scratch| {
        let mut comparer = Comparer {
            level,
            tolerance,
            tally,
            scratch,
            has_met_nonfinite: false,
        };
        comparer.compare(pair)
    })
}

/// What the blocks of one comparison share.
struct Comparer<'a> {
    level: Level,
    tolerance: Option<Tolerance>,
    tally: Option<&'a mut Tally>,
    scratch: &'a mut Scratch,
    /// Whether the last block had NaN or infinity. The next is then likely to have some too.
    has_met_nonfinite: bool,
}

impl Comparer<'_> {
    /// Merges the blocks' sums. The kernels keep no positions, so those are searched for here.
    fn compare(&mut self, pair: Pair) -> PairMoments {
        let mut total = PairMoments::default();
        // The block that holds the largest difference is searched once, at the end.
        let mut block_of_max = None;
        for block in pair.blocks() {
            let mut moments = self.block(block);
            if moments.difference.max_abs > total.difference.max_abs {
                block_of_max = Some(block);
            }
            if moments.difference.outside > 0
                && total.difference.first_outside.is_none()
                && let Some(tolerance) = self.tolerance
            {
                moments.difference.first_outside = plain::first_outside(block, tolerance);
            }
            total.merge(&moments);
        }
        if let Some(block) = block_of_max {
            let index = self.find_distance(block, total.difference.max_abs);
            total.difference.max_abs_position = block.start + index.unwrap_or(0) as u64;
        }
        total
    }

    /// By the fastest kernel that can take it.
    fn block(&mut self, block: Pair) -> PairMoments {
        if !self.has_met_nonfinite
            && let Some(moments) = self.vector_block(block)
        {
            return moments;
        }
        let moments = match self.sifted_block(block) {
            Some(moments) => moments,
            None => self.any_block(block),
        };
        self.has_met_nonfinite = moments.difference.finite < block.before.len() as u64;
        moments
    }

    /// `None`, with nothing tallied, for a block that the vector kernel cannot take.
    fn vector_block(&mut self, block: Pair) -> Option<PairMoments> {
        let before = Floats::of(self.level, block.before, &mut self.scratch.before)?;
        let after = Floats::of(self.level, block.after, &mut self.scratch.after)?;
        let mut moments = vector::compare(self.level, before, after)?;

        // No element breaks a tolerance in a block whose largest difference is within its floor.
        let max_abs = moments.difference.max_abs;
        let to_check = self
            .tolerance
            .filter(|tolerance| max_abs > tolerance.floor());
        if to_check.is_none() && self.tally.is_none() {
            return Some(moments);
        }

        let before = block.before.exact_f32(&mut self.scratch.before)?;
        let after = block.after.exact_f32(&mut self.scratch.after)?;
        if let Some(tolerance) = to_check {
            moments.difference.outside =
                vector::count_outside(self.level, before, after, tolerance);
        }
        if let Some(tally) = &mut self.tally {
            tally.add_finite(before, after, block.start);
        }
        Some(moments)
    }

    /// `None` unless it has only a few elements that the vector kernel cannot take.
    fn sifted_block(&mut self, block: Pair) -> Option<PairMoments> {
        // A tally needs each element in its place.
        if self.tally.is_some() {
            return None;
        }
        with_sieve(|sieve| {
            let sifted = sieve.sift(self.level, block)?;
            let mut moments = self.vector_block(sifted.finite)?;
            moments.merge(&self.any_block(sifted.rest));
            moments.before.first_nonfinite = sifted.first_in_before;
            moments.after.first_nonfinite = sifted.first_in_after;
            Some(moments)
        })
    }

    fn any_block(&mut self, block: Pair) -> PairMoments {
        if let Some(tally) = &mut self.tally {
            tally.add_any(block);
        }
        match self.wide_block(block) {
            Some(moments) => moments,
            None => plain::compare(block, self.tolerance),
        }
    }

    /// `None` unless its elements and their sums are `f64`s.
    fn wide_block(&mut self, block: Pair) -> Option<PairMoments> {
        let level = self.level;
        let [before, after] = self.scratch.widen(block)?;
        // The vector kernel has taken any narrow block that is finite.
        let is_narrow =
            Elements::fits_f32(block.before.dtype) && Elements::fits_f32(block.after.dtype);
        let mut moments = if !is_narrow
            && !self.has_met_nonfinite
            && let Some(moments) = wide::compare(level, before, after)
        {
            moments
        } else {
            general::compare(level, before, after, block.start)?
        };
        if let Some(tolerance) = self.tolerance
            && moments.difference.max_abs > tolerance.floor()
        {
            moments.difference.outside = general::count_outside(level, before, after, tolerance);
        }
        Some(moments)
    }

    /// The index in `block` of the first element that has moved by exactly `distance`.
    fn find_distance(&mut self, block: Pair, distance: f64) -> Option<usize> {
        if let Some(before) = block.before.exact_f32(&mut self.scratch.before)
            && let Some(after) = block.after.exact_f32(&mut self.scratch.after)
        {
            return vector::find_distance(before, after, distance);
        }
        if distance.is_finite()
            && let Some([before, after]) = self.scratch.widen(block)
        {
            return vector::find_distance(before, after, distance);
        }
        plain::find_distance(block, distance)
    }
}
