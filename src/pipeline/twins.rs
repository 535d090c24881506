//! Shortlists the tensors that may hold the same values, without comparing each with each.

use std::hash::Hash;

use foldhash::HashMap;

use super::content::Run;
use super::measure::{ExactStats, Measured};
use crate::checkpoint::TensorRef;
use crate::error::Result;
use crate::names::Which;
use crate::result::Stats;
use crate::workers;

/// One side of a measured tensor whose values were read.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    /// Its index among the measured tensors.
    pub index: usize,
    pub tensor: TensorRef<'a>,
    pub stats: &'a Stats,
    /// Set where a side of the comparison is a fingerprint. It then stands for the values.
    digest_hash: Option<u128>,
}

impl<'a> Candidate<'a> {
    pub fn name(&self) -> &'a str {
        self.tensor.stored_name()
    }

    /// For the searches for a cast and for `--explain`, neither of which runs against a fingerprint.
    pub fn values(&self) -> Run<'a> {
        let view = self.tensor.values().expect("no side is a fingerprint");
        Run::first(view, self.tensor.elements())
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        match (self.digest_hash, other.digest_hash) {
            (None, None) => self.values().equals(other.values()),
            (own, others) => Ok(own == others),
        }
    }

    fn hash(&self) -> Result<u128> {
        match self.digest_hash {
            Some(hash) => Ok(hash),
            None => self.values().hash(),
        }
    }
}

/// The tensors that only `side` has.
pub(super) fn leftovers<'a>(measured: &'a [Measured], side: Which) -> Vec<Candidate<'a>> {
    candidates(measured, side, |tensor| !tensor.is_pair())
}

/// The tensors of `side` that have a partner.
pub(super) fn paired<'a>(measured: &'a [Measured], side: Which) -> Vec<Candidate<'a>> {
    candidates(measured, side, |tensor| tensor.is_pair())
}

fn candidates<'a>(
    measured: &'a [Measured],
    side: Which,
    is_wanted: fn(&Measured) -> bool,
) -> Vec<Candidate<'a>> {
    measured
        .iter()
        .enumerate()
        .filter(|(_, measured)| is_wanted(measured))
        .filter_map(|(index, measured)| {
            let tensor = measured.tensors.side(side)?;
            if !tensor.content.is_decoded() {
                return None;
            }
            let digested = measured.digested.as_ref();
            Some(Candidate {
                index,
                tensor,
                stats: measured.stats(side)?,
                digest_hash: digested.and_then(|digested| digested.hash(side)),
            })
        })
        .collect()
}

/// Some tensors whose twins were sought, and those that are likely to equal them all.
#[derive(Default)]
pub(super) struct Group<'a> {
    pub sought: Vec<Candidate<'a>>,
    pub matches: Vec<Candidate<'a>>,
}

impl Group<'_> {
    /// Whether all the finite values in it are one number.
    pub fn is_constant(&self) -> bool {
        self.sought[0].stats.is_constant()
    }

    /// Whether hashing would tell nothing that the caller's own comparison does not.
    fn needs_no_hash(&self) -> bool {
        let is_one_pair = self.sought.len() == 1 && self.matches.len() == 1;
        is_one_pair || (self.is_constant() && self.sought[0].stats.nonfinite() == 0)
    }
}

/// Looks for twins of the `sought` tensors `among` others. No measured tensor may be in both lists.
/// Neither part of a group is empty. The caller confirms the twins that it uses.
///
/// Exact statistics rule most out for free. Values are hashed only where several tensors are left.
pub(super) fn likely_twins<'a>(
    sought: &[Candidate<'a>],
    among: &[Candidate<'a>],
    threads: usize,
) -> Result<Vec<Group<'a>>> {
    let statistics =
        |candidate: &Candidate<'a>| (candidate.tensor.shape(), ExactStats::of(candidate.stats));
    let (mut groups, crowded): (Vec<_>, Vec<_>) = group_by(sought, among, statistics)
        .into_iter()
        .partition(Group::needs_no_hash);

    let sought: Vec<Candidate> = crowded
        .iter()
        .flat_map(|group| &group.sought)
        .copied()
        .collect();
    let among: Vec<Candidate> = crowded
        .iter()
        .flat_map(|group| &group.matches)
        .copied()
        .collect();
    let hash = |candidate: &Candidate| Ok((candidate.index, candidate.hash()?));
    let hashes: HashMap<usize, u128> =
        workers::map(threads, &[sought.as_slice(), &among].concat(), hash)?
            .into_iter()
            .collect();
    groups.extend(group_by(&sought, &among, |candidate| {
        (statistics(candidate), hashes[&candidate.index])
    }));
    Ok(groups)
}

/// The tensors of both lists by key, in the order of `sought`. A key that one list lacks gives no group.
fn group_by<'a, K: Hash + Eq>(
    sought: &[Candidate<'a>],
    among: &[Candidate<'a>],
    key: impl Fn(&Candidate<'a>) -> K,
) -> Vec<Group<'a>> {
    let mut groups = Vec::<Group>::new();
    let mut group_of_key = HashMap::default();
    for candidate in sought {
        let index = *group_of_key.entry(key(candidate)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Group::default());
        }
        groups[index].sought.push(*candidate);
    }
    for candidate in among {
        if let Some(&index) = group_of_key.get(&key(candidate)) {
            groups[index].matches.push(*candidate);
        }
    }
    groups.retain(|group| !group.matches.is_empty());
    groups
}
