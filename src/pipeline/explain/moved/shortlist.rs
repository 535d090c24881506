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
struct Line<'a> {
    texts: Vec<&'a str>,
    /// `None` stands for the number that varies.
    numbers: Vec<Option<u64>>,
    shape: &'a [u64],
}

/// One for each number in the name.
fn lines_through<'a>(name: &'a str, shape: &'a [u64]) -> Vec<Line<'a>> {
    let parts = Parts::of(name);
    let mut lines = Vec::new();
    for varying in 0..parts.numbers.len() {
        let mut numbers: Vec<Option<u64>> = parts.numbers.iter().copied().map(Some).collect();
        numbers[varying] = None;
        lines.push(Line {
            texts: parts.texts.clone(),
            numbers,
            shape,
        });
    }
    lines
}

/// A suspect, and the lines that it lies on, each as indices into the sources.
struct Search<'a, 'l> {
    suspect: &'a Suspect<'a>,
    lines: Vec<&'l [usize]>,
}

pub(super) fn shortlist<'a>(
    suspects: &'a [Suspect<'a>],
    sources: &[Member<'a>],
    threads: usize,
) -> Result<Shortlist<'a>> {
    let mut members_of_line = HashMap::<Line, Vec<usize>>::default();
    for (index, source) in sources.iter().enumerate() {
        for line in lines_through(source.name, source.shape) {
            members_of_line.entry(line).or_default().push(index);
        }
    }

    let mut skipped = None;
    let mut searches = Vec::new();
    // The lines that some suspect lies on.
    let mut needed = HashMap::<Line, &[usize]>::default();
    for suspect in suspects {
        let mut lines = Vec::new();
        for line in lines_through(suspect.name_in_before, suspect.after.shape) {
            match members_of_line.get(&line) {
                Some(members) if members.len() > MAX_RELATIVES => {
                    skipped = skipped.or(Some(suspect.after.name))
                }
                Some(members) => {
                    lines.push(&members[..]);
                    needed.insert(line, members);
                }
                None => {}
            }
        }
        if !lines.is_empty() {
            searches.push(Search { suspect, lines });
        }
    }

    let needed: BTreeSet<usize> = needed.into_values().flatten().copied().collect();
    let samples = sample_each(sources, Vec::from_iter(needed), threads)?;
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
fn sample_each(sources: &[Member], needed: Vec<usize>, threads: usize) -> Result<Vec<Sample>> {
    let mut samples = vec![Sample::new(); sources.len()];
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
        for &index in self.lines.iter().copied().flatten() {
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
