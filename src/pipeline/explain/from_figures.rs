//! The findings that follow from shapes and figures, with no further read.

use serde_json::json;

use crate::catalog::resized_axis;
use crate::names::{Parts, roles};
use crate::pipeline::measure::{ExactStats, Measured};
use crate::result::{Finding, Side, Status, TensorDiff};

/// Two independent tensors of n elements have a cosine of about ±1/√n. From this many elements on,
/// [`UNRELATED_COSINE`] is five times that or more.
const UNRELATED_MIN_ELEMENTS: u64 = 10_000;
const UNRELATED_COSINE: f64 = 0.05;

/// The factors of a LoRA update that start at zero. An embedding's starts the other way round.
const ZERO_INITIALISED_FACTORS: &[&str] = &[
    "lora_B",
    "lora_up",
    "lora_embedding_A",
    "lora.up",
    "lora_linear_layer.up",
];

/// What became of a pair's extent and contents, from the most specific finding to the least.
pub(super) fn collapsed_or_resized(diff: &TensorDiff) -> Vec<Finding> {
    let Some((before, after)) = diff.sides() else {
        return Vec::new();
    };
    let findings = [
        emptied(before, after),
        zeroed(before, after),
        resized(before, after),
    ];
    findings
        .into_iter()
        .flatten()
        .map(|finding| finding.about(&diff.name))
        .collect()
}

fn emptied(before: &Side, after: &Side) -> Option<Finding> {
    if after.elements() > 0 || before.elements() == 0 {
        return None;
    }
    let message = "no elements are left; likely a ZeRO-3 or FSDP save that was not gathered";
    Some(Finding::new("emptied", message, json!({})))
}

fn zeroed(before: &Side, after: &Side) -> Option<Finding> {
    let had_nonzero = before.stats.is_some() && !before.is_all_zeros();
    if !had_nonzero || !after.is_all_zeros() {
        return None;
    }
    let message = "all zeros now, and not before; it was reset, or not saved";
    Some(Finding::new("zeroed", message, json!({})))
}

fn resized(before: &Side, after: &Side) -> Option<Finding> {
    let axis = resized_axis(&before.shape, &after.shape)?;
    let from = before.shape[axis];
    let to = after.shape[axis];
    let verb = if to > from { "grew" } else { "shrank" };
    let message = format!("axis {axis} {verb} from {from} to {to}");
    let detail = json!({"axis": axis, "before": from, "after": to});
    Some(Finding::new("resized", message, detail))
}

/// `tied`: an added or removed tensor equals one that stayed.
pub(super) fn tied(diff: &TensorDiff) -> Option<Finding> {
    let twin = diff.tied_to.as_ref()?;
    let is_of_one_family = Parts::of(twin).texts == Parts::of(&diff.name).texts;
    let cause = match diff.status {
        Status::Added if is_of_one_family => "a layer that is repeated or shared",
        Status::Added => "likely tied weights written out",
        _ => "likely tied weights dropped on saving",
    };
    let message = format!("equals {twin}, which stayed; {cause}");
    Some(Finding::new("tied", message, json!({"twin": twin})).about(&diff.name))
}

fn starts_at_zero(name: &str) -> bool {
    // Most names have no factor in them, and one search tells that.
    if !name.contains("lora") {
        return false;
    }
    // A name ends in the factor, or goes on with an adapter's name or with `weight`.
    let name = format!("{name}.");
    ZERO_INITIALISED_FACTORS
        .iter()
        .any(|factor| name.contains(&format!("{factor}.")))
}

/// `inert-adapter` if every LoRA factor that starts at zero is zero still, and `inert-modules` if some are.
pub(super) fn inert_factors(measured: &[Measured]) -> Option<Finding> {
    let in_after = measured
        .iter()
        .filter_map(|tensor| tensor.diff.after.as_ref());
    let factors: Vec<&Side> = in_after
        .filter(|side| starts_at_zero(&side.name))
        .filter(|side| !roles::is_trainer_state(&side.name))
        .collect();
    let mut inert = factors.clone();
    inert.retain(|factor| factor.elements() > 0 && factor.is_all_zeros());
    if inert.is_empty() {
        return None;
    }

    let mut finding = if inert.len() == factors.len() {
        let message = "every lora_B that was read is zero; likely the adapter never trained";
        Finding::new("inert-adapter", message, json!({}))
    } else {
        let message = format!(
            "{} of {} lora_B are zero; likely those modules got no gradient",
            inert.len(),
            factors.len()
        );
        Finding::new("inert-modules", message, json!({}))
    };
    finding.tensors = inert.iter().map(|factor| factor.name.clone()).collect();
    Some(finding)
}

/// `buffers-only`: of the pairs, only running statistics and counters changed.
pub(super) fn buffers_only(measured: &[Measured]) -> Option<Finding> {
    let mut changed = Vec::new();
    let mut has_weights = false;
    for tensor in measured.iter().filter(|tensor| tensor.is_pair()) {
        let name = &tensor.diff.name;
        let is_buffer = roles::is_running_statistic(name) || roles::is_counter(name);
        match tensor.diff.status {
            Status::Unchanged => has_weights |= !is_buffer,
            Status::Changed if is_buffer => changed.push(name.clone()),
            _ => return None,
        }
    }
    if !has_weights || !changed.iter().any(|name| roles::is_running_statistic(name)) {
        return None;
    }
    let message = "of what both sides have, only running statistics and counters changed; likely frozen weights, left in train mode";
    let mut finding = Finding::new("buffers-only", message, json!({}));
    finding.tensors = changed;
    Some(finding)
}

/// Whether the causes that take further passes have been looked for.
#[derive(Clone, Copy)]
pub(super) enum Search {
    Done,
    NotAsked,
}

/// `unrelated`: AFTER is no more like BEFORE than chance would make it.
pub(super) fn unrelated(diff: &TensorDiff, search: Search) -> Option<Finding> {
    let delta = diff.delta.as_ref()?;
    if delta.compared < UNRELATED_MIN_ELEMENTS || delta.cosine?.abs() >= UNRELATED_COSINE {
        return None;
    }
    let cause = match search {
        _ if has_equal_statistics(diff) => {
            "yet equal statistics, so likely the same values in another order"
        }
        Search::NotAsked => "and --explain may tell why",
        Search::Done => {
            "nor to another layer or a layout that stdiff knows; it may be re-initialised, or from another model"
        }
    };
    let message = format!("no likeness to BEFORE (|cosine| < {UNRELATED_COSINE}), {cause}");
    Some(Finding::new("unrelated", message, json!({})).about(&diff.name))
}

/// Whether both sides have the statistics of one set of values, in whatever order.
pub(super) fn has_equal_statistics(diff: &TensorDiff) -> bool {
    /// The accuracy of a sum, which depends on the order of its terms.
    const NORM_TOLERANCE: f64 = 1e-9;

    let Some((before, after)) = diff.sides() else {
        return false;
    };
    let (Some(before), Some(after)) = (&before.stats, &after.stats) else {
        return false;
    };
    let norms_agree = match (before.l2, after.l2) {
        (Some(before), Some(after)) => (before - after).abs() <= NORM_TOLERANCE * before,
        _ => true,
    };
    ExactStats::of(before) == ExactStats::of(after) && norms_agree
}
