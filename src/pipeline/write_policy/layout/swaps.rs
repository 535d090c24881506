//! Refuses tensors that traded places. A map could describe that, and would bless a converter's bug.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::joins::Join;
use super::link::{Name, outline, tokenize};
use crate::error::{Error, Result};
use crate::pipeline::gate;
use crate::policy::{Kind, Policy};
use crate::result::Diff;

/// Fails on the renames that `--allow renamed` would not cover.
pub(super) fn refuse_in_renames(diff: &Diff) -> Result<()> {
    let mut policy = Policy::default();
    policy.allow.push(Kind::Renamed.into());
    for violation in gate::judge(diff, &policy, Vec::new()).violations {
        if violation.rule == "swapped"
            && let Some(tensor) = &violation.tensor
            && let Some(evidence) = &violation.detail
        {
            let cause = format!("no policy is written, since {evidence}");
            return Err(Error::usage(cause, "otherwise mend the converter").of_tensor(tensor));
        }
    }
    Ok(())
}

/// Fails if two layers join the same parts in different orders.
pub(super) fn refuse_in_joins(joins: &[Join]) -> Result<()> {
    let mut first_of_kind = HashMap::<JoinKind, &Join>::default();
    for join in joins.iter().filter(|join| has_certain_order(join)) {
        let first = match first_of_kind.entry(JoinKind::of(join)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(join),
        };
        if labels(join) != labels(first) {
            let cause = format!(
                "no policy is written, since its parts are in the order {}, and those of {} in the order {}",
                labels(join).join(", "),
                first.whole.side.name,
                labels(first).join(", "),
            );
            let advice = "mend the converter or, if that is meant, give the maps with --policy";
            return Err(Error::usage(cause, advice).of_tensor(&join.whole.side.name));
        }
    }
    Ok(())
}

/// What the same join has in common in every layer.
#[derive(PartialEq, Eq, Hash)]
struct JoinKind {
    whole: Name,
    sorted_labels: Vec<String>,
}

impl JoinKind {
    fn of(join: &Join) -> Self {
        let mut sorted_labels = labels(join);
        sorted_labels.sort();
        Self {
            whole: outline(&tokenize(join.whole.name)),
            sorted_labels,
        }
    }
}

/// Of equal parts, which comes first is a guess.
fn has_certain_order(join: &Join) -> bool {
    let mut norms = HashSet::default();
    join.parts.iter().all(|part| {
        let norm = part.side.stats.as_ref().and_then(|stats| stats.l2);
        norms.insert(norm.map(f64::to_bits))
    })
}

/// The name of each part, from the first segment in which the parts differ: `q_proj.weight`.
fn labels(join: &Join) -> Vec<String> {
    let names: Vec<Vec<&str>> = join
        .parts
        .iter()
        .map(|part| part.name.split('.').collect())
        .collect();
    let is_shared = |&index: &usize| {
        names
            .iter()
            .all(|name| name.get(index) == names[0].get(index))
    };
    let shared = (0..names[0].len()).take_while(is_shared).count();
    names.iter().map(|name| name[shared..].join(".")).collect()
}
