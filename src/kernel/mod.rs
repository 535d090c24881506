//! Arithmetic on slices: elements in, mergeable accumulators out. No I/O.
//!
//! Work is done in blocks that fit the L1 cache. A block whose elements fit in `f32` goes to the
//! vector kernel (`vector`); any other, and one whose sums come out non-finite, to the plain one
//! (`plain`). Both sum in `f64`, and differ only by the order of the additions.

mod elements;
mod float;
mod lanes;
mod marks;
mod moments;
mod plain;
mod profile;
mod vector;

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};

pub(crate) use elements::{Elements, Number, look_up};
pub(crate) use float::{FloatFormat, code_table};
pub(crate) use moments::{AppliedSums, Difference, Moments, PairMoments, Tolerance};
pub(crate) use profile::{Grid, Spread, Tally};
pub(crate) use vector::add_product;

use lanes::{Lane, Lanes, with_lanes};

const BLOCK: usize = 4096;

/// The best instruction set of this CPU.
pub(crate) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);
    *LEVEL
}

/// The name of the instruction set that the kernels use on this CPU, such as `AVX2`.
pub fn instruction_set() -> &'static str {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let found = (level().as_avx512().map(|_| "AVX-512"))
        .or(level().as_avx2().map(|_| "AVX2"))
        .or(level().as_sse2().map(|_| "SSE"));
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let found = cfg!(target_arch = "aarch64").then_some("NEON");
    found.unwrap_or("plain")
}

/// Runs a plain loop compiled for this CPU's vector instructions.
///
/// The closure, and whatever it calls in its loop, must be `#[inline(always)]`. It should `move`
/// the numbers that its loop uses: one behind a reference is loaded again after every store.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(level(), _simd => work())
}

/// Room to widen one block of each side.
#[repr(align(64))]
struct Blocks([[f32; BLOCK]; 3]);

thread_local! {
    static BLOCKS: std::cell::RefCell<Box<Blocks>> = std::cell::RefCell::new(Box::new(Blocks([[0.0; BLOCK]; 3])));
}

/// The statistics of `values`, whose first element is number `start` of its tensor.
pub(crate) fn describe(values: Elements, start: u64) -> Moments {
    describe_with(level(), values, start)
}

fn describe_with(level: Level, values: Elements, start: u64) -> Moments {
    let mut total = Moments::default();
    BLOCKS.with_borrow_mut(|blocks| {
        for (at, block) in values.blocks(BLOCK) {
            let fast = Lanes::of(level, block, &mut blocks.0[0])
                .and_then(|lanes| with_lanes!(lanes, |x| describe_block(level, x)));
            total.merge(&fast.unwrap_or_else(|| plain::describe(block, start + at)));
        }
    });
    total
}

fn describe_block<T: Lane>(level: Level, values: &[T]) -> Option<Moments> {
    dispatch!(level, simd => vector::describe(simd, values))
}

fn compare_block<X: Lane, Y: Lane>(level: Level, before: &[X], after: &[Y]) -> Option<PairMoments> {
    dispatch!(level, simd => vector::compare(simd, before, after))
}

/// The statistics of both sides and of their difference. `tally` also counts where they differ.
pub(crate) fn compare(
    before: Elements,
    after: Elements,
    start: u64,
    tolerance: Option<Tolerance>,
    tally: Option<&mut Tally>,
) -> PairMoments {
    compare_with(level(), before, after, start, tolerance, tally)
}

fn compare_with(
    level: Level,
    before: Elements,
    after: Elements,
    start: u64,
    tolerance: Option<Tolerance>,
    mut tally: Option<&mut Tally>,
) -> PairMoments {
    if before == after {
        return PairMoments::equal(describe_with(level, before, start));
    }
    let mut total = PairMoments::default();
    // The block that holds the largest difference is searched once, at the end.
    let mut peak = None;
    BLOCKS.with_borrow_mut(|blocks| {
        let [left, right, _] = &mut blocks.0;
        for ((at, old), (_, new)) in before.blocks(BLOCK).zip(after.blocks(BLOCK)) {
            let at = start + at;
            let lanes = Lanes::of(level, old, left).zip(Lanes::of(level, new, right));
            let fast = lanes.and_then(|(x, y)| {
                with_lanes!(x, |x| with_lanes!(y, |y| compare_block(level, x, y)))
            });
            let mut part = fast.unwrap_or_else(|| plain::compare(old, new, at, tolerance));
            // No element breaks a tolerance in a block whose largest difference is within `atol`.
            let to_check = tolerance.filter(|limit| part.difference.max_abs > limit.atol);
            let wanted = fast.is_some() && (to_check.is_some() || tally.is_some());
            if let Some((x, y)) = wanted
                .then(|| old.exact_f32(left).zip(new.exact_f32(right)))
                .flatten()
            {
                part.difference.outside = to_check.map_or(
                    0,
                    |limit| dispatch!(level, simd => vector::count_outside(simd, x, y, limit)),
                );
                tally.iter_mut().for_each(|tally| tally.add(x, y, at));
            } else {
                tally
                    .iter_mut()
                    .for_each(|tally| tally.add_numbers(old.numbers().zip(new.numbers()), at));
            }
            if part.difference.max_abs > total.difference.max_abs {
                peak = Some((at, old, new));
            }
            if part.difference.outside > 0 && total.difference.first_outside.is_none() {
                part.difference.first_outside =
                    tolerance.and_then(|limit| plain::first_outside(old, new, at, limit));
            }
            total.merge(&part);
        }
        if let Some((at, old, new)) = peak {
            let largest = total.difference.max_abs;
            let found = match old.exact_f32(left).zip(new.exact_f32(right)) {
                Some((x, y)) => vectorized(
                    #[inline(always)]
                    || find_distance(x, y, largest),
                ),
                None => old
                    .numbers()
                    .zip(new.numbers())
                    .position(|(x, y)| x.distance(y) == Some(largest)),
            };
            total.difference.max_abs_at = at + found.unwrap_or(0) as u64;
        }
    });
    total
}

/// With D = merged − base, the sums of (after − base)·D and of D², over finite positions.
pub(crate) fn applied(base: Elements, merged: Elements, after: Elements) -> AppliedSums {
    let [products, update_squares] = BLOCKS.with_borrow_mut(|blocks| {
        let [first, second, third] = &mut blocks.0;
        let triples = base
            .blocks(BLOCK)
            .zip(merged.blocks(BLOCK))
            .zip(after.blocks(BLOCK));
        triples.fold([0.0; 2], |total, (((_, base), (_, merged)), (_, after))| {
            let exact = base
                .exact_f32(first)
                .zip(merged.exact_f32(second))
                .zip(after.exact_f32(third));
            let fast = exact
                .and_then(|((b, m), y)| dispatch!(level(), simd => vector::applied(simd, b, m, y)));
            let part = fast.unwrap_or_else(|| plain::applied(base, merged, after));
            [total[0] + part[0], total[1] + part[1]]
        })
    });
    AppliedSums {
        products,
        update_squares,
    }
}

/// The first position with this distance. Whole groups are tested first, which vectorizes.
#[inline(always)]
fn find_distance(before: &[f32], after: &[f32], distance: f64) -> Option<usize> {
    const GROUP: usize = 64;
    let is_it = |(&x, &y): (&f32, &f32)| (f64::from(y) - f64::from(x)).abs() == distance;
    let mut groups = before.chunks(GROUP).zip(after.chunks(GROUP));
    let from = GROUP
        * groups.position(|(x, y)| x.iter().zip(y).filter(|&pair| is_it(pair)).count() > 0)?;
    Some(from + before[from..].iter().zip(&after[from..]).position(is_it)?)
}
