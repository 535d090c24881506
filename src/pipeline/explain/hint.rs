//! Signs, in the figures of a plain run, that `--explain` would find a cause.

use crate::pipeline::measure::Row;
use crate::result::{ComparedAs, TensorDiff};
use crate::text::plural;

/// Whether both sides have the statistics of one set of values, in whatever order.
pub(super) fn same_values(diff: &TensorDiff) -> bool {
    let Some((before, after)) = diff
        .sides()
        .and_then(|(before, after)| before.stats.as_ref().zip(after.stats.as_ref()))
    else {
        return false;
    };
    before.signature() == after.signature()
        && before
            .l2
            .zip(after.l2)
            .is_none_or(|(a, b)| (a - b).abs() <= 1e-9 * a)
}

fn sign(diff: &TensorDiff) -> Option<&'static str> {
    if diff.compared_as == Some(ComparedAs::Transposed) && !diff.moved() {
        return Some("swapped axes");
    }
    let delta = diff.delta.as_ref().filter(|delta| {
        delta.changed > 0
            && delta.nonfinite_changed == 0
            && delta.compared >= 8
            && !diff.is_integer()
    })?;
    let (before, after) = diff.sides()?;
    let sine = delta.cosine.map(|cosine| (1.0 - cosine * cosine).sqrt());
    if same_values(diff) {
        Some("equal statistics but different values")
    } else if diff.is_retyped() && before.dtype.bits().and(after.dtype.bits()).is_some() {
        Some("a new dtype")
    } else if sine
        .zip(delta.rel_l2)
        .is_some_and(|(sine, drift)| sine < 0.2 * drift && sine < 0.05)
    {
        Some("a cosine of nearly 1")
    } else if delta
        .mean
        .zip(delta.rmse)
        .is_some_and(|(mean, rmse)| mean.abs() > 0.999 * rmse)
    {
        Some("an even shift")
    } else {
        None
    }
}

/// A note that suggests `--explain`, if anything hints at a cause.
pub(crate) fn hint(rows: &[Row]) -> Option<String> {
    let mut signs = rows.iter().filter_map(|row| sign(&row.diff));
    let first = signs.next()?;
    let count = 1 + signs.filter(|&sign| sign == first).count();
    Some(format!(
        "{} with {first}: --explain may name the cause",
        plural(count, "tensor")
    ))
}
