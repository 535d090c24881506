//! Arithmetic on slices: elements in, mergeable accumulators out. No I/O.
//!
//! [`describe()`], [`compare()`] and [`applied()`] work in blocks that fit the L1 cache. A block
//! of finite elements that fit in `f32` goes to the vector kernel (`vector`), and one with wider
//! elements to its `finite_f64` form. A few NaNs or infinities are `sift`ed out of a block, and more go to the
//! `masked_f64` form. What is left goes to the plain kernel (`plain`):
//! complex numbers, integers past 2⁵², and sums that overflow. All sum in `f64`, and differ only by
//! the order of the additions.
//!
//! Floating-point addition is not associative, so reordering a sum here changes the last digits of
//! every report.

mod applied;
mod block;
mod codes;
mod compare;
mod cpu;
mod describe;
mod digest;
mod elements;
mod float;
mod lane;
mod lens;
mod moments;
mod number;
mod plain;
mod product;
mod sift;
mod tally;
mod tolerance;
mod transpose;
mod ulps;
mod vector;

#[cfg(test)]
mod tests;

pub(crate) use applied::applied;
pub(crate) use codes::{CodeTable, code_table, look_up};
pub(crate) use compare::compare;
pub use cpu::instruction_set;
pub(crate) use cpu::{level, vectorized};
pub(crate) use describe::describe;
pub(crate) use digest::{DigestSums, Digester, Hashes, Interval, sketch_len};
pub(crate) use elements::Elements;
pub(crate) use float::FloatFormat;
pub(crate) use lens::{ChangedElement, Cut, Focus, Lens, RankedSlices, Sightings, Slice};
pub(crate) use moments::{AppliedSums, Difference, Moments, PairMoments};
pub(crate) use number::Number;
pub(crate) use product::add_product;
pub(crate) use tally::{Grid, Spread, Tally};
pub(crate) use tolerance::{Bound, Tolerance};
pub(crate) use transpose::Transpose;
pub(crate) use ulps::{Precision, max_ulps};
