//! Families and tensors as the page's table holds them.
//!
//! They are packed as arrays, because there can be tens of thousands of them, and field names would
//! take about as many bytes as the fields. Each `pack_…` function here has an `unpack…` function in
//! scripts/diff/data.js, which must list the same fields in the same order.

use serde::Serialize;
use serde_json::value::RawValue;

use super::facts::Facts;
use super::size::{rounded, rounded_share};
use super::state::State;
use crate::names::{Family, literal};
use crate::render::json;
use crate::render::model::drift_text;
use crate::result::{Delta, Estimate, Side, Stats, Status, TensorDiff};
use crate::text::{abridge, escape};

/// Longer names, notes and dtypes are cut, so that no one tensor uses up a budget.
const MAX_TEXT_CHARS: usize = 500;
const MAX_DTYPE_CHARS: usize = 60;

/// `failures` is how many of its members fail the gate.
pub(super) fn pack_family(family: &Family, failures: usize) -> Box<RawValue> {
    let pattern = family.pattern();
    let name = abridge(&pattern, MAX_TEXT_CHARS);
    let total = family.members.len();
    json::to_raw(&(name, total, failures))
}

/// `family` is its family's position in the table.
pub(super) fn pack_tensor(tensor: &TensorDiff, family: usize, facts: &Facts) -> Box<RawValue> {
    json::to_raw(&(
        shown_name(&tensor.name),
        former_name(tensor),
        family,
        State::of(tensor),
        drift(tensor),
        tensor.before.as_ref().map(pack_side),
        tensor.after.as_ref().map(pack_side),
        tensor.delta.as_ref().map(pack_delta),
        tensor.estimate.as_deref().map(pack_estimate),
        facts.tags(tensor),
        abridged(facts.notes(tensor)),
        abridged(facts.violations(tensor)),
    ))
}

fn shown_name(name: &str) -> String {
    literal(&abridge(name, MAX_TEXT_CHARS))
}

fn former_name(tensor: &TensorDiff) -> Option<String> {
    let before = tensor.before.as_ref()?;
    tensor.is_renamed().then(|| shown_name(&before.name))
}

/// As the text report writes it; `None` if the values were not compared.
fn drift(tensor: &TensorDiff) -> Option<String> {
    let was_compared = tensor.has_figures() || tensor.status == Status::Changed;
    was_compared.then(|| drift_text(tensor))
}

fn abridged(texts: Vec<String>) -> Vec<String> {
    let cut = |text: &String| abridge(text, MAX_TEXT_CHARS).into_owned();
    texts.iter().map(cut).collect()
}

fn pack_side(side: &Side) -> impl Serialize {
    let dtype = escape(&abridge(side.dtype.name(), MAX_DTYPE_CHARS)).into_owned();
    let stats = side.stats.as_ref().map(pack_stats);
    (dtype, &side.shape, stats)
}

fn pack_stats(stats: &Stats) -> impl Serialize {
    (
        rounded(stats.mean),
        rounded(stats.std),
        rounded(stats.min),
        rounded(stats.max),
        stats.nan,
        stats.inf,
        stats.zeros,
    )
}

fn pack_delta(delta: &Delta) -> impl Serialize {
    (
        rounded(delta.max_abs),
        rounded(delta.rmse),
        // A cosine is mostly near 1, and the page shows six decimals of it.
        delta.cosine,
        delta.changed,
        delta.compared,
        &delta.max_abs_index,
        rounded(delta.applied),
    )
}

fn pack_estimate(estimate: &Estimate) -> impl Serialize {
    (rounded_share(estimate.low), rounded_share(estimate.high))
}
