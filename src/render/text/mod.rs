//! Reports for a terminal or a log. A sign in the gutter carries each line's meaning; colour
//! repeats it.
//!
//! `diff`, `inspect` and `series` each write one screen. The other files are their parts.

mod canvas;
mod changed;
mod columns;
mod diff;
mod inputs;
mod inspect;
mod sections;
mod series;
mod span;
mod tensors;
mod tree;

pub(super) use diff::write as write_diff;
pub(super) use inspect::write as write_inspection;
pub(super) use series::write as write_series;
