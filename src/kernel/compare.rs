//! The statistics of two tensors and of their difference, block by block.

use fearless_simd::Level;

use super::block::{Pair, Scratch, with_scratch};
use super::cpu::level;
use super::describe::describe_with;
use super::elements::Elements;
use super::moments::PairMoments;
use super::number::EXACT_INTEGERS;
use super::plain;
use super::sift::with_sieve;
use super::tally::Tally;
use super::tolerance::Tolerance;
use super::vector::{self, Floats, bytes, finite_f64, masked_f64};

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
            last_block_had_nonfinite: false,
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
    /// The next is then likely to have NaN or infinity too.
    last_block_had_nonfinite: bool,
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

    /// By the fastest kernel that can take it. A tally has no say in that, so it changes no figure.
    fn block(&mut self, block: Pair) -> PairMoments {
        if !self.last_block_had_nonfinite
            && let Some(moments) = self.narrow_block(block)
        {
            self.tally_finite(block);
            return moments;
        }
        let moments = match self.sifted_block(block) {
            Some(moments) => moments,
            None => self.wide_or_plain_block(block),
        };
        if let Some(tally) = &mut self.tally {
            tally.add_any(block);
        }
        self.last_block_had_nonfinite = moments.difference.finite < block.before.len() as u64;
        moments
    }

    /// `None` unless its elements are finite, and exact as `f32`.
    fn narrow_block(&mut self, block: Pair) -> Option<PairMoments> {
        let mut moments = match bytes::compare(self.level, block) {
            Some(moments) => moments,
            None => {
                let before = Floats::of(self.level, block.before, &mut self.scratch.before)?;
                let after = Floats::of(self.level, block.after, &mut self.scratch.after)?;
                vector::compare(self.level, before, after)?
            }
        };
        if let Some(tolerance) = to_check(self.tolerance, &moments) {
            let before = block.before.exact_f32(&mut self.scratch.before)?;
            let after = block.after.exact_f32(&mut self.scratch.after)?;
            moments.difference.outside =
                vector::count_outside(self.level, before, after, tolerance);
        }
        Some(moments)
    }

    /// `None` unless it has only a few elements that the narrow kernel cannot take.
    fn sifted_block(&mut self, block: Pair) -> Option<PairMoments> {
        with_sieve(|sieve| {
            let sifted = sieve.sift(self.level, block)?;
            let mut moments = self.narrow_block(sifted.finite)?;
            moments.merge(&self.wide_or_plain_block(sifted.end));
            moments.before.first_nonfinite = sifted.first_in_before;
            moments.after.first_nonfinite = sifted.first_in_after;
            Some(moments)
        })
    }

    fn wide_or_plain_block(&mut self, block: Pair) -> PairMoments {
        match self.wide_block(block) {
            Some(moments) => moments,
            None => plain::compare(block, self.tolerance),
        }
    }

    /// `None` unless its elements and their sums are `f64`s.
    fn wide_block(&mut self, block: Pair) -> Option<PairMoments> {
        let level = self.level;
        // A narrow block comes here only for NaN or infinity, in it or in the last one.
        let is_narrow =
            Elements::fits_f32(block.before.dtype) && Elements::fits_f32(block.after.dtype);
        let expects_nonfinite = is_narrow || self.last_block_had_nonfinite;

        let tolerance = self.tolerance;
        let [before, after] = self.scratch.widen(block)?;
        let mut if_finite = None;
        if !expects_nonfinite {
            if_finite = finite_f64::compare(level, before, after);
        }
        let mut moments = match if_finite {
            Some(moments) => moments,
            None => masked_f64::compare(level, before, after, block.start)?,
        };

        // Only the plain kernel rounds the distance of two whole numbers upwards.
        if tolerance.is_some() && moments.difference.max_abs >= EXACT_INTEGERS {
            return None;
        }
        if let Some(tolerance) = to_check(tolerance, &moments) {
            moments.difference.outside = masked_f64::count_outside(level, before, after, tolerance);
        }
        Some(moments)
    }

    /// For a block that the narrow kernel took.
    fn tally_finite(&mut self, block: Pair) {
        if let Some(tally) = &mut self.tally
            && let Some(before) = block.before.exact_f32(&mut self.scratch.before)
            && let Some(after) = block.after.exact_f32(&mut self.scratch.after)
        {
            tally.add_finite(before, after, block.start);
        }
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

/// No element breaks a tolerance in a block whose largest difference is within its floor.
fn to_check(tolerance: Option<Tolerance>, moments: &PairMoments) -> Option<Tolerance> {
    tolerance.filter(|tolerance| moments.difference.max_abs > tolerance.floor())
}
