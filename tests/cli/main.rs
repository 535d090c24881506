//! The binary, driven from outside.

mod support;

mod derived;
mod docs;
mod explain;
mod figures;
mod formats;
mod gate;
mod git;
mod inputs;
mod refusals;
#[cfg(feature = "remote")]
mod remote;
mod renames;
mod reports;
mod screens;
mod series;
#[cfg(feature = "remote")]
mod server;
