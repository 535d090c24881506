//! Signs, in the figures of a plain run, that `--explain` would find a cause.

use super::from_figures::has_equal_statistics;
use crate::pipeline::measure::Measured;
use crate::result::{ComparedAs, Delta, TensorDiff};
use crate::text::plural;

/// Fewer values than this show any of the signs by chance.
const MIN_ELEMENTS: u64 = 8;
/// A rescaled tensor keeps its direction: the sine of its angle to BEFORE is below this, and below
/// [`MAX_TURN_PER_DRIFT`] times its relative distance. In a fine-tune the two are about equal.
const MAX_TURN: f64 = 0.05;
const MAX_TURN_PER_DRIFT: f64 = 0.2;
/// If every element moved by one amount, the mean moved by the whole RMS distance.
const EVEN_SHIFT_SHARE: f64 = 0.999;

/// A note that suggests `--explain`, if anything hints at a cause. It counts the first sign found.
pub(super) fn hint(measured: &[Measured]) -> Option<String> {
    let mut signs = measured.iter().filter_map(|tensor| sign(&tensor.diff));
    let first = signs.next()?;
    let count = 1 + signs.filter(|&sign| sign == first).count();
    Some(format!(
        "{} with {first}: --explain may name the cause",
        plural(count, "tensor")
    ))
}

fn sign(diff: &TensorDiff) -> Option<&'static str> {
    if diff.compared_as == Some(ComparedAs::Transposed) && !diff.moved() {
        return Some("swapped axes");
    }
    let delta = diff.delta.as_ref()?;
    let only_finite_values_changed = delta.changed > 0 && delta.nonfinite_changed == 0;
    if !only_finite_values_changed || delta.compared < MIN_ELEMENTS || diff.is_integer() {
        return None;
    }
    let (before, after) = diff.sides()?;
    let is_quantized = before.dtype.bits().is_none() || after.dtype.bits().is_none();

    // Rounding a merge hardly moves the statistics, and is no sign of anything.
    if has_equal_statistics(diff) && !diff.adapted {
        Some("equal statistics but different values")
    } else if diff.is_retyped() && !is_quantized {
        Some("a new dtype")
    } else if kept_its_direction(delta) {
        Some("a cosine of nearly 1")
    } else if delta.mean_shift_exceeds(EVEN_SHIFT_SHARE) {
        Some("an even shift")
    } else {
        None
    }
}

fn kept_its_direction(delta: &Delta) -> bool {
    let (Some(cosine), Some(drift)) = (delta.cosine, delta.rel_l2) else {
        return false;
    };
    let sine = (1.0 - cosine * cosine).sqrt();
    sine < MAX_TURN && sine < MAX_TURN_PER_DRIFT * drift
}
