//! Reports for a terminal or a log. A sign in the gutter carries each line's meaning; colour
//! repeats it.
//!
//! `diff`, `inspect`, `series` and `show` each write one screen. The other files are their parts.

mod canvas;
mod changed;
mod columns;
mod diff;
mod inputs;
mod inspect;
mod next_command;
mod sections;
mod series;
mod show;
mod span;
mod tensors;
mod tree;

pub(super) use diff::write as write_diff;
pub(super) use inspect::write as write_inspection;
pub(super) use series::write as write_series;
pub(super) use show::write as write_closeup;
