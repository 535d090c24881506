//! `stalled`: a 16-bit family did not move, where the rest moved by less than it could register.

use foldhash::{HashMap, HashSet};
use serde_json::json;

use crate::catalog::Dtype;
use crate::kernel::FloatFormat;
use crate::names::{Parts, roles};
use crate::pipeline::measure::Measured;
use crate::result::{Finding, Status, TensorDiff};

/// Smaller tensors are as likely to be constants of the architecture.
const MIN_ELEMENTS: u64 = 8;

/// `explained` are the tensors whose change has a cause, such as a merged adapter. They were not trained.
pub(super) fn detect(measured: &[Measured], explained: &HashSet<String>) -> Option<Finding> {
    let diffs = measured.iter().map(|tensor| &tensor.diff);
    let weights: Vec<&TensorDiff> = diffs.filter(|diff| is_weight(diff)).collect();
    let mut updates = Vec::new();
    for diff in &weights {
        if diff.status == Status::Changed && !diff.adapted && !explained.contains(&diff.name) {
            updates.extend(diff.delta.as_ref().and_then(|delta| delta.rmse));
        }
    }
    updates.sort_by(f64::total_cmp);
    let typical_update = *updates.get(updates.len() / 2)?;

    let mut is_family_stalled = HashMap::default();
    for diff in &weights {
        let family = is_family_stalled
            .entry(Parts::of(&diff.name).texts)
            .or_insert(true);
        *family &= diff.status == Status::Unchanged
            && least_half_step(diff).is_some_and(|half| half > typical_update);
    }
    let mut stalled = weights.clone();
    stalled.retain(|diff| is_family_stalled[&Parts::of(&diff.name).texts]);
    // Where most of the rest stayed too, it was frozen on purpose.
    let rest = weights.len() - stalled.len();
    if stalled.is_empty() || updates.len() * 2 <= rest {
        return None;
    }

    let message = format!(
        "unchanged, while the rest moved by about {typical_update:.1e}, which is less than half a step of these \
         16-bit values; unless they were frozen, their updates were rounded away"
    );
    let mut finding = Finding::new("stalled", message, json!({"update": typical_update}));
    finding.tensors = stalled.iter().map(|diff| diff.name.clone()).collect();
    Some(finding)
}

/// A pair of floats in one dtype that an optimizer would update.
fn is_weight(diff: &TensorDiff) -> bool {
    let is_updated =
        !roles::is_trainer_state(&diff.name) && !roles::is_running_statistic(&diff.name);
    let delta = diff.delta.as_ref();
    diff.counts_as_drift()
        && delta.is_some_and(|delta| delta.compared >= MIN_ELEMENTS)
        && !diff.is_retyped()
        && is_updated
}

/// The least that any element must move in order to change. `None` unless the tensor has 16 bits,
/// and its values lie on one side of zero.
fn least_half_step(diff: &TensorDiff) -> Option<f64> {
    let after = diff.after.as_ref()?;
    if !matches!(after.dtype, Dtype::BF16 | Dtype::F16) {
        return None;
    }
    let stats = after.stats.as_ref()?;
    let nearest_to_zero = stats.min?.max(-stats.max?);
    if nearest_to_zero <= 0.0 {
        return None;
    }
    // Below a power of two the steps are half as long as above it.
    let step = FloatFormat::of(&after.dtype)?.spacing(nearest_to_zero.next_down());
    Some(step / 2.0)
}
