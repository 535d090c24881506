//! Suggests `--before-prefix` or `--after-prefix` where one side is a training state, and holds the
//! other's model among much else.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::catalog::Catalog;
use crate::checkpoint::Checkpoint;
use crate::names::Which;
use crate::policy::Policy;
use crate::transform::Sides;

/// A trainer nests its model a few levels deep at most, as in `app.model.module.`.
const MAX_PREFIX_SEGMENTS: usize = 4;
/// A state may hold the model more than once: with its average, or as an optimizer's master weights.
const MAX_PREFIXES_NAMED: usize = 3;

/// A note for each side on which a prefix would pair most of the other's tensors, and leave out the rest.
pub(super) fn notes(inputs: &Sides, policy: &Policy) -> Vec<String> {
    let user_gave_layout = policy.before_prefix.is_some()
        || policy.after_prefix.is_some()
        || !policy.renames.is_empty()
        || !policy.maps.is_empty();
    if user_gave_layout {
        return Vec::new();
    }
    let mut notes = Vec::new();
    notes.extend(note(Which::Before, &inputs.before, &inputs.after));
    notes.extend(note(Which::After, &inputs.after, &inputs.before));
    notes
}

fn note(side: Which, state: &Checkpoint, model: &Checkpoint) -> Option<String> {
    let flag = match side {
        Which::Before => "--before-prefix",
        Which::After => "--after-prefix",
    };
    let mut choices = Vec::new();
    for prefix in prefixes(state.catalog(), model.catalog()) {
        choices.push(format!("{flag} \"{prefix}\""));
    }
    choices.truncate(MAX_PREFIXES_NAMED);
    if choices.is_empty() {
        return None;
    }
    let choices = choices.join(" or ");
    Some(format!(
        "\"{}\" holds the model among other tensors. To compare it alone: {choices}",
        state.source()
    ))
}

/// The prefixes under which `state` has most of the names of `model`, and has other tensors besides.
fn prefixes<'a>(state: &'a Catalog, model: &Catalog) -> Vec<&'a str> {
    if state.tensors().len() <= model.tensors().len() {
        return Vec::new();
    }
    let mut counts = names_by_prefix(state, model);
    let most = counts.values().copied().max().unwrap_or(0);
    let without_prefix = counts.get("").copied().unwrap_or(0);
    if most <= without_prefix || most <= model.tensors().len() / 2 {
        return Vec::new();
    }
    let leaves_out_some = |prefix: &str| {
        let mut tensors = state.tensors().iter();
        tensors.any(|tensor| !tensor.name().starts_with(prefix))
    };
    counts.retain(|prefix, count| *count == most && leaves_out_some(prefix));
    counts.into_keys().collect()
}

/// How many of the names of `model` there are in `state` under each prefix, the empty one too.
fn names_by_prefix<'a>(state: &'a Catalog, model: &Catalog) -> BTreeMap<&'a str, usize> {
    let wanted: HashSet<&str> = model.tensors().iter().map(|tensor| tensor.name()).collect();
    let mut counts = BTreeMap::new();
    for tensor in state.tensors() {
        let name = tensor.name();
        let ends = name.match_indices('.').map(|(dot, _)| dot + 1);
        for end in [0].into_iter().chain(ends.take(MAX_PREFIX_SEGMENTS)) {
            if wanted.contains(&name[end..]) {
                *counts.entry(&name[..end]).or_default() += 1;
            }
        }
    }
    counts
}
