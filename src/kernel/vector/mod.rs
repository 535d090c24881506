//! The vector kernel, written once for every instruction set.
//!
//! Each entry point takes plain slices, and dispatches once for a block. What it calls from there is
//! `#[inline(always)]`, because code gets a target's instructions only when it is inlined into
//! `dispatch!`. Sums and extremes are separate loops: together they need more registers than AVX2 has.
//!
//! Only the loops of [`masked_f64`] test for NaN or infinity. In any other, either one makes a sum
//! non-finite, and the function that took the sum then returns `None`.
//!
//! A comparison gives −1 in each lane where it holds, so a loop counts by subtracting its result.

mod applied;
pub(super) mod bytes;
mod central;
mod extremes;
pub(super) mod finite_f64;
mod floats;
pub(super) mod masked_f64;
mod pair;
mod search;
mod side;
mod sums;

pub(super) use applied::applied;
pub(super) use floats::Floats;
pub(super) use pair::compare;
pub(super) use search::{count_outside, find_distance};
pub(super) use side::describe;
