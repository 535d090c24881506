//! Applies `--only` and `--ignore`: which tensors are to be read.

mod coverage;
mod leftovers;
mod stored_parts;

use foldhash::HashSet;

pub(super) use coverage::{count_matches, refuse_idle_patterns};
pub(super) use leftovers::reach_leftovers;

use super::options::Options;
use super::pairing::{Evidence, Pairing};
use crate::error::Result;
use crate::names::{Names, Which};
use crate::policy::{Kind, Matcher};
use crate::transform::Sides;

pub(super) struct Selection<'a> {
    /// The selected tensors, and the filtered-out leftovers that may be the other half of a rename.
    /// `listing` filters again once that is known.
    pub to_read: Vec<Pairing>,
    /// The names of the rest.
    pub unread: Vec<Names<'a>>,
}

/// Splits off the tensors that need not be read.
///
/// A leftover that is filtered out is still read if it could be a selected one under another
/// name, because filters go by either side's name.
///
/// # Errors
/// If the policy would check nothing. That is found here, before the slow work.
pub(super) fn select<'a>(
    sides: &'a Sides,
    pairings: &[Pairing],
    options: &Options,
) -> Result<Selection<'a>> {
    let matcher = Matcher::new(&options.policy);
    let pairings = undo_guesses_that_hide(sides, pairings, &matcher);
    let rows = pairings.iter().map(|pairing| pairing.tensors(sides));
    stored_parts::refuse_demands(&options.policy, &matcher, rows)?;
    let names = |pairing: &Pairing| pairing.tensors(sides).names();
    let all_names: Vec<Names> = pairings.iter().map(names).collect();
    refuse_idle_patterns(&options.policy, &all_names)?;

    let (mut to_read, filtered_out): (Vec<_>, Vec<_>) = pairings
        .into_iter()
        .partition(|pairing| matcher.selects(names(pairing)));

    let mut possible_partners = HashSet::default();
    if options.pairs_by_content() && !filtered_out.is_empty() {
        let leftovers = to_read
            .iter()
            .filter_map(|&pairing| Leftover::of(pairing, sides));
        possible_partners.extend(leftovers.map(Leftover::partner));
    }
    let mut unread = Vec::new();
    for pairing in filtered_out {
        let is_possible_partner = Leftover::of(pairing, sides)
            .is_some_and(|leftover| possible_partners.contains(&leftover));
        if is_possible_partner && !would_hide_partner(names(&pairing), &matcher) {
            to_read.push(pairing);
        } else {
            unread.push(names(&pairing));
        }
    }
    Ok(Selection { to_read, unread })
}

/// Whether `--ignore` matches one of these names alone, and may not reach the other through an
/// inferred rename.
///
/// From AFTER's name it never may: a copy under `ema.` would excuse the loss of the tensor itself.
/// From BEFORE's it may where the policy accepts inferred renames.
fn would_hide_partner(names: Names, matcher: &Matcher) -> bool {
    let is_before_ignored = names.before.is_some_and(|name| matcher.ignores(name));
    let is_after_ignored = names.after.is_some_and(|name| matcher.ignores(name));
    if is_before_ignored == is_after_ignored {
        return false;
    }
    is_after_ignored || !matcher.checks(names).allows(Kind::Renamed)
}

/// Splits each inferred pair that would hide a tensor which the user did not ignore.
fn undo_guesses_that_hide(sides: &Sides, pairings: &[Pairing], matcher: &Matcher) -> Vec<Pairing> {
    let mut kept = Vec::with_capacity(pairings.len());
    for &pairing in pairings {
        if let Pairing::Paired(pair) = pairing
            && pair.by == Evidence::Rule
            && would_hide_partner(pairing.tensors(sides).names(), matcher)
        {
            kept.push(Pairing::Added(pair.after));
            kept.push(Pairing::Removed(pair.before));
        } else {
            kept.push(pairing);
        }
    }
    kept
}

/// What headers tell of a tensor that only one side has.
#[derive(PartialEq, Eq, Hash)]
struct Leftover<'a> {
    side: Which,
    shape: &'a [u64],
}

impl<'a> Leftover<'a> {
    fn of(pairing: Pairing, sides: &'a Sides) -> Option<Self> {
        match pairing {
            Pairing::Paired(_) => None,
            Pairing::Removed(id) => Some(Self {
                side: Which::Before,
                shape: sides.before.catalog()[id].shape(),
            }),
            Pairing::Added(id) => Some(Self {
                side: Which::After,
                shape: sides.after.catalog()[id].shape(),
            }),
        }
    }

    /// What a leftover would be that holds this one's values.
    fn partner(self) -> Self {
        Self {
            side: self.side.other(),
            shape: self.shape,
        }
    }
}
