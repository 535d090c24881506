//! Pairs a removed tensor with an added one that holds the same values: a rename by content.

mod cast;

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::measure::{Measured, measure};
use super::options::Options;
use super::pairing::{Evidence, Pair, Pairing};
use super::structure;
use super::twins::{self, Candidate, Group};
use crate::error::Result;
use crate::names::Which;
use crate::result::Status;
use crate::transform::Sides;

/// Replaces each removed and added tensor that hold equal values, or equal up to a cast, by one renamed tensor.
pub(super) fn pair_by_content<'a>(
    sides: &'a Sides,
    measured: Vec<Measured<'a>>,
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    if !options.pairs_by_content() {
        return Ok(measured);
    }
    let removed = twins::leftovers(&measured, Which::Before);
    let added = twins::leftovers(&measured, Which::After);
    let groups = twins::likely_twins(&removed, &added, options.thread_count())?;
    let (constant, varied): (Vec<_>, Vec<_>) = groups.into_iter().partition(Group::is_constant);

    let proposals = varied.iter().flat_map(pair_in_order).collect();
    let mut renamed = confirm(sides, &measured, proposals, options)?;

    // What is left may have been cast as well as renamed. It takes the values to tell.
    if !sides.has_fingerprint() {
        let taken: HashSet<usize> = renamed
            .iter()
            .flat_map(|renamed| [renamed.proposal.removed, renamed.proposal.added])
            .collect();
        let removed = without(removed, &taken);
        let added = without(added, &taken);
        let casts = find_casts(&measured, &removed, &added, options)?;
        renamed.extend(measure_as_pairs(sides, &measured, casts, options)?);
    }

    // Zero biases and counters are all alike, so they follow a sibling that did pair.
    if !constant.is_empty() {
        let new_pairs = renamed.iter().map(|renamed| &renamed.measured);
        let moves = ModuleMoves::of(measured.iter().chain(new_pairs));
        let proposals = constant
            .iter()
            .flat_map(|group| moves.follow(group))
            .collect();
        renamed.extend(confirm(sides, &measured, proposals, options)?);
    }
    Ok(replace_leftovers(measured, renamed))
}

fn find_casts(
    measured: &[Measured],
    removed: &[Candidate],
    added: &[Candidate],
    options: &Options,
) -> Result<Vec<Proposal>> {
    let mut casts = Vec::new();
    for group in cast::groups(removed, added, options.thread_count())? {
        for proposal in pair_in_order(&group) {
            if cast::holds(&measured[proposal.removed], &measured[proposal.added])? {
                casts.push(proposal);
            }
        }
    }
    Ok(casts)
}

fn without<'a>(mut candidates: Vec<Candidate<'a>>, taken: &HashSet<usize>) -> Vec<Candidate<'a>> {
    candidates.retain(|candidate| !taken.contains(&candidate.index));
    candidates
}

/// A removed and an added tensor that may be one, by their indices among the measured tensors.
#[derive(Clone, Copy)]
struct Proposal {
    removed: usize,
    added: usize,
}

/// A proposal, measured as a pair.
struct Renamed<'a> {
    proposal: Proposal,
    measured: Measured<'a>,
}

/// Pairs a group's removed tensors, which were sought, with the added ones that match them. It goes
/// in order, and first takes those whose names end alike.
fn pair_in_order(group: &Group) -> Vec<Proposal> {
    let mut added_by_leaf = HashMap::<&str, VecDeque<usize>>::default();
    for added in &group.matches {
        added_by_leaf
            .entry(leaf(added.name()))
            .or_default()
            .push_back(added.index);
    }

    let mut proposals = Vec::new();
    let mut other_removed = Vec::new();
    for removed in &group.sought {
        let ending_alike = added_by_leaf.get_mut(leaf(removed.name()));
        match ending_alike.and_then(VecDeque::pop_front) {
            Some(added) => proposals.push(Proposal {
                removed: removed.index,
                added,
            }),
            None => other_removed.push(removed.index),
        }
    }

    let mut other_added: Vec<usize> = added_by_leaf.into_values().flatten().collect();
    other_added.sort_unstable();
    for (removed, added) in other_removed.into_iter().zip(other_added) {
        proposals.push(Proposal { removed, added });
    }
    proposals
}

/// For each module of BEFORE, the modules of AFTER that its renamed tensors went to.
struct ModuleMoves<'a>(HashMap<&'a str, HashSet<&'a str>>);

impl<'a> ModuleMoves<'a> {
    fn of<'m>(measured: impl Iterator<Item = &'m Measured<'a>>) -> Self
    where
        'a: 'm,
    {
        let mut moves = HashMap::<&str, HashSet<&str>>::default();
        for names in measured.map(|tensor| tensor.tensors.names()) {
            if let (Some(before), Some(after)) = (names.before, names.after)
                && before != after
            {
                moves
                    .entry(module(before))
                    .or_default()
                    .insert(module(after));
            }
        }
        Self(moves)
    }

    /// Pairs those of a group of equal constants whose modules are known to be one.
    fn follow(&self, constants: &Group) -> Vec<Proposal> {
        let mut by_module_in_after = HashMap::<&str, Group>::default();
        for added in &constants.matches {
            by_module_in_after
                .entry(module(added.name()))
                .or_default()
                .matches
                .push(*added);
        }
        let mut destination_of = HashMap::default();
        for removed in &constants.sought {
            let source = module(removed.name());
            let destination = destination_of
                .entry(source)
                .or_insert_with(|| self.destination(source, &by_module_in_after));
            if let Some(module) = *destination {
                by_module_in_after
                    .entry(module)
                    .or_default()
                    .sought
                    .push(*removed);
            }
        }
        by_module_in_after
            .values()
            .flat_map(pair_in_order)
            .collect()
    }

    /// The first of the `modules` that the tensors of `source` went to.
    fn destination<'m>(&self, source: &str, modules: &HashMap<&'m str, Group>) -> Option<&'m str> {
        let went_to = self.0.get(source)?;
        // Either list can be as long as the checkpoint, so the shorter is gone through.
        if went_to.len() < modules.len() {
            let found = went_to
                .iter()
                .filter_map(|module| modules.get_key_value(*module));
            found.map(|(module, _)| *module).min()
        } else {
            modules
                .keys()
                .copied()
                .filter(|module| went_to.contains(module))
                .min()
        }
    }
}

/// A name without its last segment.
fn module(name: &str) -> &str {
    name.rsplit_once(['.', '/'])
        .map_or("", |(module, _)| module)
}

/// A name's last segment.
fn leaf(name: &str) -> &str {
    name.rsplit_once(['.', '/']).map_or(name, |(_, leaf)| leaf)
}

/// Compares the proposed pairs like any other, and keeps those that are equal.
fn confirm<'a>(
    sides: &'a Sides,
    measured: &[Measured],
    proposals: Vec<Proposal>,
    options: &Options,
) -> Result<Vec<Renamed<'a>>> {
    let mut renamed = measure_as_pairs(sides, measured, proposals, options)?;
    renamed.retain(|renamed| renamed.measured.diff.status == Status::Unchanged);
    Ok(renamed)
}

fn measure_as_pairs<'a>(
    sides: &'a Sides,
    measured: &[Measured],
    proposals: Vec<Proposal>,
    options: &Options,
) -> Result<Vec<Renamed<'a>>> {
    let id = |index: usize, side| {
        measured[index]
            .structure
            .pairing
            .id(side)
            .expect("a candidate is on its side")
    };
    let pairing = |proposal: &Proposal| {
        Pairing::Paired(Pair {
            before: id(proposal.removed, Which::Before),
            after: id(proposal.added, Which::After),
            by: Evidence::Content,
        })
    };
    let pairings = proposals.iter().map(pairing).collect();
    let structures = structure::diff(sides.before.catalog(), sides.after.catalog(), pairings);

    let pairs = proposals
        .into_iter()
        .zip(measure(sides, &structures, options)?);
    Ok(pairs
        .map(|(proposal, measured)| Renamed { proposal, measured })
        .collect())
}

/// Each renamed tensor takes the place of its added half, and its removed half goes.
fn replace_leftovers<'a>(
    mut measured: Vec<Measured<'a>>,
    renamed: Vec<Renamed<'a>>,
) -> Vec<Measured<'a>> {
    let mut gone = HashSet::default();
    for Renamed {
        proposal,
        measured: pair,
    } in renamed
    {
        gone.insert(measured[proposal.removed].structure.pairing);
        measured[proposal.added] = pair;
    }
    measured.retain(|tensor| !gone.contains(&tensor.structure.pairing));
    measured
}
