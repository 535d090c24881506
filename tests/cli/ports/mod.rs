//! Ports: maps between layouts, subtrees, updates, and the least drift.

mod bad_maps;
mod blessed_swaps;
mod least_drift;
mod maps;
mod prefixes;
mod updates;
mod written_policy;

use crate::support::{Model, Tensor, TestDir};

/// The models `a` and `b`, and `policy` as the file `p`.
fn with_policy(before: &Model, after: &Model, policy: &str) -> TestDir {
    let dir = TestDir::with_models(before, after);
    dir.write("p", policy);
    dir
}

/// Whole numbers, which every float dtype of these tests holds exactly.
fn tensor(values: &[u8], shape: &[usize]) -> Tensor {
    let values: Vec<f32> = values.iter().copied().map(f32::from).collect();
    Tensor::floats(&values).reshape(shape)
}
