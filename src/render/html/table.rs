//! The page's table of tensors. What does not fit its size is left out, the least notable first.
//!
//! Families and tensors are packed as arrays, because there can be tens of thousands of them, and
//! field names would take about as many bytes as the fields. Each `pack_…` function here has an
//! `unpack…` function in scripts/diff/data.js, which must list the same fields in the same order.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::value::RawValue;

use super::size::{FAMILIES_BYTES, PROFILES_BYTES, TENSORS_BYTES, rounded, take_within};
use super::state::{State, rank};
use crate::names::{Family, literal};
use crate::render::json;
use crate::render::model::{FailedTensors, Rank, chosen_axes, fold_tensors, violation_text};
use crate::render::style::Detail;
use crate::result::{Delta, Diff, Estimate, Profile, Side, Stats, TensorDiff};
use crate::text::{abridge, escape};

/// Longer names, notes and dtypes are cut, so that no one tensor uses up a budget.
const MAX_TEXT_CHARS: usize = 500;
const MAX_DTYPE_CHARS: usize = 60;

#[derive(Serialize)]
pub(super) struct Table<'a> {
    /// Those with the most notable members come first.
    families: Vec<Box<RawValue>>,
    tensors: Vec<Box<RawValue>>,
    /// The profile of each of the first tensors, for as many as there is room for.
    profiles: Vec<Option<&'a Profile>>,
    /// For each tensor of the diff: its position in `tensors`, if it is in it.
    #[serde(skip)]
    positions: Vec<Option<usize>>,
}

/// A tensor that waits for its place in the table.
struct Candidate {
    /// Its index in the diff.
    index: usize,
    /// Its family's position in the table.
    family: usize,
    is_worst_of_family: bool,
}

impl<'a> Table<'a> {
    /// `failed` has the names of the tensors that are marked as failing the gate.
    pub fn new(diff: &'a Diff, failed: &FailedTensors) -> Self {
        let ranking = Ranking::new(diff, failed);
        let families = ranking.families(diff);
        let packed_families = take_within(FAMILIES_BYTES, families.iter().map(pack_family));

        let candidates = ranking.candidates(&families[..packed_families.len()]);
        let packed = candidates
            .iter()
            .map(|candidate| pack_tensor(&diff.tensors[candidate.index], candidate.family, failed));
        let packed_tensors = take_within(TENSORS_BYTES, packed);

        let included = &candidates[..packed_tensors.len()];
        let profiles = included
            .iter()
            .map(|candidate| diff.tensors[candidate.index].profile.as_deref());
        let mut positions = vec![None; diff.tensors.len()];
        for (position, candidate) in included.iter().enumerate() {
            positions[candidate.index] = Some(position);
        }
        Self {
            families: packed_families,
            tensors: packed_tensors,
            profiles: take_within(PROFILES_BYTES, profiles),
            positions,
        }
    }

    /// Where the diff's tensor `index` is in the table, unless it was left out.
    pub fn position(&self, index: usize) -> Option<usize> {
        self.positions[index]
    }
}

/// How notable a tensor is: first by whether it fails, then by its rank.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Notability {
    fails: bool,
    rank: Rank,
}

/// How notable each of the diff's tensors is.
struct Ranking {
    notability: Vec<Notability>,
}

impl Ranking {
    fn new(diff: &Diff, failed: &FailedTensors) -> Self {
        let notability = diff.tensors.iter().map(|tensor| Notability {
            fails: failed.contains(tensor.name.as_str()),
            rank: rank(tensor),
        });
        Self {
            notability: notability.collect(),
        }
    }

    fn worst_first(&self, a: usize, b: usize) -> Ordering {
        self.notability[b].cmp(&self.notability[a])
    }

    /// All the families, and the members of each, with the worst first.
    fn families<'a>(&self, diff: &'a Diff) -> Vec<Family<'a>> {
        let all: Vec<usize> = (0..diff.tensors.len()).collect();
        let mut families = fold_tensors(diff, &all, Detail::Brief);
        for family in &mut families {
            family.members.sort_by(|&a, &b| self.worst_first(a, b));
        }
        families.sort_by(|a, b| self.worst_first(a.members[0], b.members[0]));
        families
    }

    /// Each family's worst member goes first, so that no family is lost to the size of another.
    fn candidates(&self, families: &[Family]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (position, family) in families.iter().enumerate() {
            for &index in &family.members {
                candidates.push(Candidate {
                    index,
                    family: position,
                    is_worst_of_family: index == family.members[0],
                });
            }
        }
        candidates.sort_by(|a, b| {
            let worst_members_first = b.is_worst_of_family.cmp(&a.is_worst_of_family);
            worst_members_first.then(self.worst_first(a.index, b.index))
        });
        candidates
    }
}

fn pack_family(family: &Family) -> Box<RawValue> {
    let pattern = family.pattern();
    let name = abridge(&pattern, MAX_TEXT_CHARS);
    let total = family.members.len();
    json::to_raw(&(name, total))
}

fn pack_tensor(tensor: &TensorDiff, family: usize, failed: &FailedTensors) -> Box<RawValue> {
    let name = literal(&abridge(&tensor.name, MAX_TEXT_CHARS));
    let state = State::of(tensor);
    let failed = u8::from(failed.contains(tensor.name.as_str()));
    let before = tensor.before.as_ref().map(pack_side);
    let after = tensor.after.as_ref().map(pack_side);
    let delta = tensor.delta.as_ref().map(pack_delta);
    let estimate = tensor.estimate.as_deref().map(pack_estimate);
    let note = note(tensor).map(|note| abridge(&note, MAX_TEXT_CHARS).into_owned());
    json::to_raw(&(
        name, family, state, failed, before, after, delta, estimate, note,
    ))
}

/// Its former name, how it was permuted, and why it was not compared.
fn note(tensor: &TensorDiff) -> Option<String> {
    let mut parts = Vec::new();
    if tensor.is_renamed() {
        parts.push(violation_text::former_name(tensor));
    }
    if let Some(axes) = chosen_axes(tensor) {
        parts.push(format!("permuted by {axes}"));
    }
    if let Some(reason) = &tensor.reason {
        parts.push(escape(reason).into_owned());
    }
    if parts.is_empty() {
        return None;
    }
    Some(parts.join("; "))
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
        rounded(delta.rel_l2),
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
    (
        rounded(estimate.rel_l2),
        rounded(estimate.low),
        rounded(estimate.high),
    )
}
