//! What the library offers that the command does not use.

mod builder;
mod parts;
mod weights;

use std::path::{Path, PathBuf};

use stdiff::{Checkpoint, CheckpointBuilder, OpenOptions};

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(path)
}

/// A checkpoint of one tensor, `w`.
fn single(shape: &[u64], elements: Vec<f32>) -> Checkpoint {
    let mut builder = CheckpointBuilder::new("memory");
    builder.add("w", shape, elements).unwrap();
    builder.build(&OpenOptions::default()).unwrap()
}
