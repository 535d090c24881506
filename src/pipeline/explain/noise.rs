//! `noise`: no element of any tensor moved by more than two steps of its dtype.

use serde_json::json;

use super::affine;
use super::changed_pair::{ChangedPair, Detection};
use crate::error::Result;
use crate::kernel::{self, FloatFormat, Precision};
use crate::pipeline::content::{CHUNK_ELEMENTS, Chunk, chunks};
use crate::pipeline::measure::Measured;
use crate::result::Finding;
use crate::workers;

/// Another order of a few additions moves a result about this far.
const MAX_STEPS: u64 = 2;
/// Up to this many changed elements are single events, which `localized` lists.
const MAX_SINGLE_EVENTS: u64 = 100;

pub(super) fn detect(
    measured: &[Measured],
    pairs: &[ChangedPair],
    threads: usize,
) -> Result<Option<Finding>> {
    let moved: Vec<&ChangedPair> = pairs.iter().filter(|pair| pair.delta.changed > 0).collect();
    let is_all_that_moved =
        moved.len() == measured.iter().filter(|tensor| tensor.diff.moved()).count();
    let elements: u64 = moved.iter().map(|pair| pair.delta.changed).sum();
    if !is_all_that_moved || elements <= MAX_SINGLE_EVENTS {
        return Ok(None);
    }
    if !moved.iter().all(|pair| could_be_noise(pair)) {
        return Ok(None);
    }
    if workers::map(threads, &moved, |pair| is_noise(pair))?.contains(&false) {
        return Ok(None);
    }
    if let Some(largest) = moved.iter().max_by_key(|pair| pair.delta.changed)
        && is_scaled(largest)?
    {
        return Ok(None);
    }
    let message = format!(
        "no element moved by more than {MAX_STEPS} steps of its dtype, as after another order of summation. \
         To gate it: --max-ulps {MAX_STEPS}"
    );
    let mut finding = Finding::new("noise", message, json!({}));
    finding.tensors = moved.iter().map(|pair| pair.diff.name.clone()).collect();
    Ok(Some(finding))
}

/// Two steps of a 16-bit value are about a percent of it, which a run's weight decay may stay within.
fn is_scaled(pair: &ChangedPair) -> Result<bool> {
    let is_narrow = format_of(pair).is_some_and(FloatFormat::is_narrower_than_f32);
    Ok(is_narrow && matches!(affine::detect(pair)?, Detection::Found(_)))
}

/// A new dtype is `cast`'s to explain.
fn format_of(pair: &ChangedPair) -> Option<FloatFormat> {
    if pair.diff.is_retyped() {
        return None;
    }
    pair.rounding()
}

/// From the figures: no distance is more than the steps at the tensor's largest value.
fn could_be_noise(pair: &ChangedPair) -> bool {
    let (Some(format), Some(max_abs)) = (format_of(pair), pair.delta.max_abs) else {
        return false;
    };
    let stats = pair.before.stats.iter().chain(&pair.after.stats);
    let extremes = stats.flat_map(|stats| [stats.min, stats.max]).flatten();
    let largest = extremes.map(f64::abs).fold(0.0, f64::max);
    max_abs <= MAX_STEPS as f64 * format.spacing(largest)
}

fn is_noise(pair: &ChangedPair) -> Result<bool> {
    let Some(format) = format_of(pair) else {
        return Ok(false);
    };
    let before = &pair.views.before;
    let after = &pair.views.after;
    for Chunk { start, count } in chunks(0..pair.delta.compared, CHUNK_ELEMENTS) {
        let before_buffer = before.take(start, count)?;
        let after_buffer = after.take(start, count)?;
        let steps = kernel::max_ulps(
            before.elements(&before_buffer),
            after.elements(&after_buffer),
            Precision::Float(format),
        );
        if steps > MAX_STEPS {
            return Ok(false);
        }
    }
    Ok(true)
}
