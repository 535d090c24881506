//! Pairs leftovers whose content is equal.

mod content;

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

pub(crate) use content::{Candidate, canonical, equal, fingerprint, likely_twins};

use crate::error::Result;
use crate::pipeline::align::Pairing;
use crate::pipeline::measure::{self as compare, Pass, Row};
use crate::policy::Policy;
use crate::result::{RenamedBy, Status};

/// The measured tensors of one side: those that are paired, or those that are not.
pub(crate) fn candidates<'a>(rows: &'a [Row], after: bool, paired: bool) -> Vec<Candidate<'a>> {
    let chosen = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.is_pair() == paired);
    chosen
        .filter_map(|(id, row)| {
            row.side(after)
                .map(|(tensor, stats)| Candidate { id, tensor, stats })
        })
        .collect()
}

/// A name's module and its last segment.
fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

/// Replaces each removed and added row that hold equal values by one renamed row.
pub(crate) fn rematch(rows: &mut Vec<Row>, policy: &Policy, pass: Pass) -> Result<()> {
    let (removed, added) = (
        candidates(rows, false, false),
        candidates(rows, true, false),
    );
    let groups = likely_twins([&removed, &added], pass.threads)?;
    let (constant, varied): (Vec<_>, Vec<_>) = groups
        .into_iter()
        .partition(|[old, _]| old[0].stats.is_constant());
    let mut found = confirmed(
        rows,
        varied
            .iter()
            .flat_map(|[old, new]| by_leaf(old, new))
            .collect(),
        policy,
        pass,
    )?;

    // Zero biases and counters are all alike, so they follow a sibling that did pair.
    if !constant.is_empty() {
        let mut moves = HashMap::<&str, HashSet<&str>>::default();
        let pairs = rows
            .iter()
            .chain(found.iter().map(|(_, row)| row))
            .filter_map(|row| row.before.zip(row.after));
        for (before, after) in pairs.filter(|(before, after)| before.name() != after.name()) {
            moves
                .entry(split(before.name()).0)
                .or_default()
                .insert(split(after.name()).0);
        }
        let followers = constant
            .iter()
            .flat_map(|[old, new]| follow(old, new, &moves))
            .collect();
        found.extend(confirmed(rows, followers, policy, pass)?);
    }

    let mut gone = vec![false; rows.len()];
    for ((removed, added), row) in found {
        (gone[removed], rows[added]) = (true, row);
    }
    let mut gone = gone.into_iter();
    rows.retain(|_| gone.next() == Some(false));
    Ok(())
}

/// Pairs equal tensors in order, first those whose names end alike.
fn by_leaf(old: &[Candidate], new: &[Candidate]) -> Vec<(usize, usize)> {
    let mut waiting = HashMap::<&str, VecDeque<usize>>::default();
    new.iter().for_each(|candidate| {
        waiting
            .entry(split(candidate.tensor.name()).1)
            .or_default()
            .push_back(candidate.id)
    });
    let (mut pairs, mut rest) = (Vec::new(), Vec::new());
    for candidate in old {
        match waiting
            .get_mut(split(candidate.tensor.name()).1)
            .and_then(VecDeque::pop_front)
        {
            Some(partner) => pairs.push((candidate.id, partner)),
            None => rest.push(candidate.id),
        }
    }
    let mut others: Vec<usize> = waiting.into_values().flatten().collect();
    others.sort_unstable();
    pairs.extend(rest.into_iter().zip(others));
    pairs
}

/// Pairs equal constants whose modules are known to be one.
fn follow(
    old: &[Candidate],
    new: &[Candidate],
    moves: &HashMap<&str, HashSet<&str>>,
) -> Vec<(usize, usize)> {
    let mut modules = HashMap::<&str, [Vec<Candidate>; 2]>::default();
    new.iter().for_each(|candidate| {
        modules.entry(split(candidate.tensor.name()).0).or_default()[1].push(*candidate)
    });
    for candidate in old {
        let targets = moves
            .get(split(candidate.tensor.name()).0)
            .into_iter()
            .flatten();
        if let Some(target) = targets
            .filter(|target| modules.contains_key(**target))
            .min()
        {
            modules.entry(target).or_default()[0].push(*candidate);
        }
    }
    modules
        .values()
        .flat_map(|[old, new]| by_leaf(old, new))
        .collect()
}

/// Compares the proposed pairs like any other, and keeps those that are equal.
fn confirmed<'a>(
    rows: &[Row<'a>],
    proposed: Vec<(usize, usize)>,
    policy: &Policy,
    pass: Pass,
) -> Result<Vec<((usize, usize), Row<'a>)>> {
    let pairing = |&(old, new): &(usize, usize)| Pairing {
        before: rows[old].before,
        after: rows[new].after,
        renamed_by: Some(RenamedBy::Content),
    };
    let mut pairs: Vec<Row> = proposed.iter().map(pairing).map(Row::new).collect();
    compare::measure(&mut pairs, policy, false, pass)?;
    Ok(proposed
        .into_iter()
        .zip(pairs)
        .filter(|(_, row)| row.diff.status == Status::Unchanged)
        .collect())
}
