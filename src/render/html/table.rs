//! The page's table of tensors. What does not fit its size is left out, the least notable first.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::value::RawValue;

use super::facts::Facts;
use super::pack::{pack_family, pack_tensor};
use super::size::{FAMILIES_BYTES, PROFILES_BYTES, TENSORS_BYTES, take_within};
use super::state::rank;
use crate::names::Family;
use crate::render::model::{Rank, fold_tensors};
use crate::render::style::Detail;
use crate::result::{Diff, Profile};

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
    pub fn new(diff: &'a Diff, facts: &Facts) -> Self {
        let ranking = Ranking::new(diff, facts);
        let families = ranking.families(diff);
        let packed = families
            .iter()
            .map(|family| pack_family(family, ranking.failures(family)));
        let packed_families = take_within(FAMILIES_BYTES, packed);

        let candidates = ranking.candidates(&families[..packed_families.len()]);
        let packed = candidates
            .iter()
            .map(|candidate| pack_tensor(&diff.tensors[candidate.index], candidate.family, facts));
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
    fn new(diff: &Diff, facts: &Facts) -> Self {
        let notability = diff.tensors.iter().map(|tensor| Notability {
            fails: facts.fails(tensor),
            rank: rank(tensor),
        });
        Self {
            notability: notability.collect(),
        }
    }

    /// How many of its members fail the gate.
    fn failures(&self, family: &Family) -> usize {
        let members = family.members.iter();
        members
            .filter(|&&index| self.notability[index].fails)
            .count()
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
