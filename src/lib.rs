//! Compare model checkpoints.
#![allow(dead_code, unused_imports)]
mod catalog;
mod checkpoint;
mod error;
mod format;
mod json;
mod kernel;
mod policy;
mod store;
mod text;
mod view;
mod workers;
