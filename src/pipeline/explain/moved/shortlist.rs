//! Proposes, for each suspect, the relative in BEFORE whose sample is nearest to its own.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Member, Move, Suspect};
use crate::error::Result;
use crate::names::Parts;
use crate::workers;

/// A sample is this many runs, spread evenly over the tensor, each a single read.
const RUNS: usize = 8;
const RUN_ELEMENTS: usize = 64;
/// A sample's distances are rough, so one that is merely closer than this share goes on to be verified.
const MAX_SAMPLED_SHARE: f64 = 0.8;
/// Each suspect is compared with each relative. This is several times the experts of any model.
const MAX_RELATIVES: usize = 4096;

pub(super) struct Shortlist<'a> {
    pub proposals: Vec<Move<'a>>,
    /// The first suspect that has too many relatives.
    pub skipped: Option<&'a str>,
}

/// The tensors of one shape whose names differ in one number alone: a module's layers, or a layer's experts.
#[derive(PartialEq, Eq, Hash)]
struct Siblings<'a> {
    texts: Vec<&'a str>,
    /// `None` stands for the number that varies.
    numbers: Vec<Option<u64>>,
    shape: &'a [u64],
}

/// One for each number in the name.
fn sibling_groups<'a>(name: &'a str, shape: &'a [u64]) -> Vec<Siblings<'a>> {
    let parts = Parts::of(name);
    let mut groups = Vec::new();
    for varying in 0..parts.numbers.len() {
        let mut numbers: Vec<Option<u64>> = parts.numbers.iter().copied().map(Some).collect();
        numbers[varying] = None;
        groups.push(Siblings {
            texts: parts.texts.clone(),
            numbers,
            shape,
        });
    }
    groups
}

/// A suspect, and its relatives by each number in its name, as indices into the sources.
struct Search<'a, 'l> {
    suspect: &'a Suspect<'a>,
    groups: Vec<&'l [usize]>,
}

pub(super) fn shortlist<'a>(
    suspects: &'a [Suspect<'a>],
    sources: &[Member<'a>],
    threads: usize,
) -> Result<Shortlist<'a>> {
    let mut members_of = HashMap::<Siblings, Vec<usize>>::default();
    for (index, source) in sources.iter().enumerate() {
        for group in sibling_groups(source.name, source.shape) {
            members_of.entry(group).or_default().push(index);
        }
    }

    let mut skipped = None;
    let mut searches = Vec::new();
    // The groups that some suspect belongs to.
    let mut searched = HashMap::<Siblings, &[usize]>::default();
    for suspect in suspects {
        let mut groups = Vec::new();
        for group in sibling_groups(suspect.name_in_before, suspect.after.shape) {
            match members_of.get(&group) {
                Some(members) if members.len() > MAX_RELATIVES => {
                    skipped = skipped.or(Some(suspect.after.name))
                }
                Some(members) => {
                    groups.push(&members[..]);
                    searched.insert(group, members);
                }
                None => {}
            }
        }
        if !groups.is_empty() {
            searches.push(Search { suspect, groups });
        }
    }

    let needed: BTreeSet<usize> = searched.into_values().flatten().copied().collect();
    let samples = sample_each(sources, needed, threads)?;
    let proposals = workers::map(threads, &searches, |search| {
        search.nearest(sources, &samples)
    })?;
    Ok(Shortlist {
        proposals: proposals.into_iter().flatten().collect(),
        skipped,
    })
}

type Sample = Vec<[f32; RUN_ELEMENTS]>;

/// A sample for each source. It is empty for one that is not `needed`.
fn sample_each(sources: &[Member], needed: BTreeSet<usize>, threads: usize) -> Result<Vec<Sample>> {
    let mut samples = vec![Sample::new(); sources.len()];
    let needed = Vec::from_iter(needed);
    let taken = workers::map(threads, &needed, |&index| sample(sources[index]))?;
    for (index, sample) in needed.into_iter().zip(taken) {
        samples[index] = sample;
    }
    Ok(samples)
}

fn sample(member: Member) -> Result<Sample> {
    let whole_runs = member.values.count / RUN_ELEMENTS as u64;
    let runs = whole_runs.min(RUNS as u64);
    let mut sample = vec![[0.0; RUN_ELEMENTS]; runs as usize];
    for (run, values) in (0..).zip(&mut sample) {
        // Each run moves on by its own length too, so that they do not all lie in the same columns.
        let stretch = whole_runs / runs;
        let start = (run * stretch + run % stretch) * RUN_ELEMENTS as u64;
        member.values.view.read_f32(start, values)?;
    }
    Ok(sample)
}

impl<'a> Search<'a, '_> {
    fn nearest(&self, sources: &[Member<'a>], samples: &[Sample]) -> Result<Option<Move<'a>>> {
        let suspect = self.suspect;
        let own = sample(suspect.after)?;
        let sampled = own.as_flattened().len() as f64;
        let mut to_beat = (sampled * (MAX_SAMPLED_SHARE * suspect.departure).powi(2)) as f32;
        let mut nearest = None;
        for &index in self.groups.iter().copied().flatten() {
            if sources[index].name != suspect.name_in_before
                && let Some(squares) = squares_below(to_beat, &own, &samples[index])
            {
                to_beat = squares;
                nearest = Some(sources[index]);
            }
        }
        Ok(nearest.map(|source| Move { suspect, source }))
    }
}

/// The squared distance of two samples. It gives up, with `None`, once that reaches `limit`.
fn squares_below(limit: f32, a: &Sample, b: &Sample) -> Option<f32> {
    let mut squares = 0.0;
    for (a, b) in a.iter().zip(b) {
        squares += a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        if squares >= limit {
            return None;
        }
    }
    Some(squares)
}
