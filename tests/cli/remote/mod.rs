//! Checkpoints that are read over HTTP, from servers on loopback.

#[cfg(feature = "buckets")]
mod buckets;
mod hub;
mod listing;
mod offline;
mod proxies;
mod rate_limits;
mod redirects;
mod show;
mod transposed;
mod urls;
mod withheld;

use std::sync::LazyLock;

use crate::support::{Model, Tensor};

/// A safetensors file that takes more than two of stdiff's 4 MiB requests. No two of its values are
/// alike, so data from the wrong range shows as a difference.
static LARGE_FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let values: Vec<f32> = (0..2_400_000).map(|index| index as f32).collect();
    Model::single(Tensor::floats(&values)).to_bytes()
});
