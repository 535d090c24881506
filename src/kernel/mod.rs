//! Arithmetic on slices: elements in, mergeable accumulators out. No I/O.
//!
//! [`describe()`], [`compare()`] and [`applied()`] work in blocks that fit the L1 cache. Each block goes
//! to the fastest form of the kernel that can take it:
//!
//! | a block of | goes to |
//! |---|---|
//! | I8 against I8, or U8 against U8 | `vector::bytes` |
//! | finite elements that fit in `f32` | `vector` |
//! | the same, with a few NaNs or infinities | `sift`, and then `vector` |
//! | wider finite elements | `vector::finite_f64` |
//! | many NaNs or infinities | `vector::masked_f64` |
//! | complex numbers, integers past 2⁵², or sums that overflow | `plain` |
//!
//! They differ only by the rounding of their sums.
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
