//! One file for each command. Each has a `run`, which takes its arguments and gives the exit code.

pub mod completions;
pub mod diff;
pub mod fingerprint;
pub mod git_diff;
pub mod inspect;
pub mod man;
pub mod policy;
pub mod schema;
pub mod series;
pub mod show;
