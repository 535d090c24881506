//! `moved`: a tensor is far closer to another member of its family in BEFORE than to its namesake.
//!
//! `shortlist` proposes one source for each suspect, from a small sample of every member. Only that
//! source is read in full, so the reading grows with the tensors and not with their square.

mod shortlist;
mod wording;

use foldhash::HashSet;

use crate::error::Result;
use crate::kernel::{self, PairMoments};
use crate::names::{Parts, Which};
use crate::pipeline::content::{CHUNK_ELEMENTS, Chunk, Run, chunks};
use crate::pipeline::measure::Measured;
use crate::result::{Finding, Status};
use crate::workers;

/// Fewer values than this resemble those of some other layer by chance.
const MIN_ELEMENTS: u64 = 64;
/// A suspect is at least this far from its namesake, in its own standard deviations.
const MIN_DEPARTURE: f64 = 0.2;
/// "Far closer" is at most this share of the distance to the namesake.
const MAX_DISTANCE_SHARE: f64 = 0.6;
/// The norms and biases of one model resemble each other. So a vector has to be this much closer,
/// unless a matrix of its layer moved in the same way.
const MAX_LONE_VECTOR_SHARE: f64 = 0.25;
/// Any two tensors of small values are close. The source has to have the suspect's pattern too.
const MIN_CORRELATION: f64 = 0.7;

pub(super) struct Moves {
    pub findings: Vec<Finding>,
    /// A suspect that has too many relatives to be compared with each, if there is one.
    pub skipped: Option<String>,
}

/// A tensor of one side, whose finite values vary.
#[derive(Clone, Copy)]
struct Member<'a> {
    /// Its stored name.
    name: &'a str,
    shape: &'a [u64],
    values: Run<'a>,
}

/// A tensor of AFTER that is unlike its namesake, or has none.
struct Suspect<'a> {
    after: Member<'a>,
    /// The name that it would have in BEFORE, which tells its family there.
    name_in_before: &'a str,
    /// The RMS distance to its namesake. An added tensor has none, and so is infinitely far.
    departure: f64,
}

struct Move<'a> {
    suspect: &'a Suspect<'a>,
    source: Member<'a>,
}

pub(super) fn detect(measured: &[Measured], threads: usize) -> Result<Moves> {
    let suspects: Vec<Suspect> = measured.iter().filter_map(Suspect::of).collect();
    let mut sources = Vec::new();
    if !suspects.is_empty() {
        sources.extend(
            measured
                .iter()
                .filter_map(|tensor| Member::of(tensor, Which::Before)),
        );
    }
    let shortlist = shortlist::shortlist(&suspects, &sources, threads)?;

    let distances = workers::map(threads, &shortlist.proposals, Move::distance)?;
    let mut moves = Vec::new();
    let mut doubtful = Vec::new();
    for (proposal, distance) in shortlist.proposals.into_iter().zip(distances) {
        let Some(distance) = distance else {
            continue;
        };
        if proposal.needs_support(distance) {
            doubtful.push(proposal);
        } else {
            moves.push(proposal);
        }
    }
    let proved: HashSet<Renumbering> = moves.iter().map(Move::renumbering).collect();
    doubtful.retain(|proposal| proved.contains(&proposal.renumbering()));
    moves.append(&mut doubtful);

    Ok(Moves {
        findings: wording::findings(&moves),
        skipped: shortlist.skipped.map(str::to_owned),
    })
}

impl<'a> Member<'a> {
    fn of(measured: &Measured<'a>, side: Which) -> Option<Self> {
        let tensor = measured.tensors.side(side)?;
        let stats = measured.stats(side)?;
        let elements = tensor.elements();
        let varies = !stats.is_constant() && !stats.is_mask(elements);
        if elements < MIN_ELEMENTS
            || !varies
            || stats.nonfinite() > 0
            || tensor.dtype().is_complex()
        {
            return None;
        }
        Some(Self {
            name: tensor.stored_name(),
            shape: tensor.shape(),
            values: Run::first(tensor.values()?, elements),
        })
    }
}

impl<'a> Suspect<'a> {
    fn of(measured: &Measured<'a>) -> Option<Self> {
        let after = Member::of(measured, Which::After)?;
        let departure = match measured.diff.status {
            Status::Changed => measured.diff.delta.as_ref()?.rmse?,
            // An exact copy has its own finding.
            Status::Added if measured.diff.tied_to.is_none() => f64::INFINITY,
            _ => return None,
        };
        if departure < MIN_DEPARTURE * measured.stats(Which::After)?.std? {
            return None;
        }
        Some(Self {
            after,
            name_in_before: measured.tensors.names().before.unwrap_or(after.name),
            departure,
        })
    }
}

/// What a move does to the one number of a name that it changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Renumbering<'a> {
    /// The segment before the number, such as `layers.`.
    counted: &'a str,
    after: u64,
    before: u64,
}

impl<'a> Move<'a> {
    fn renumbering(&self) -> Renumbering<'a> {
        let own = Parts::of(self.suspect.name_in_before);
        let source = Parts::of(self.source.name);
        let differs = |&axis: &usize| own.numbers[axis] != source.numbers[axis];
        let axis = (0..own.numbers.len())
            .find(differs)
            .expect("a source has another number");
        Renumbering {
            counted: own.counted(axis),
            after: own.numbers[axis],
            before: source.numbers[axis],
        }
    }

    /// Whether it is a vector that counts only if another tensor proves the same renumbering.
    fn needs_support(&self, distance: f64) -> bool {
        let long_axes = self.source.shape.iter().filter(|&&len| len > 1).count();
        let departure = self.suspect.departure;
        long_axes == 1 && (departure.is_infinite() || distance > MAX_LONE_VECTOR_SHARE * departure)
    }

    /// The RMS distance to the source, over every element. `None` unless that makes it a move.
    fn distance(&self) -> Result<Option<f64>> {
        let source = self.source.values.view;
        let after = self.suspect.after.values.view;
        let count = self.source.values.count;
        source.announce();
        after.announce();
        let mut sums = PairMoments::default();
        for Chunk { start, count } in chunks(0..count, CHUNK_ELEMENTS) {
            let source_buffer = source.take(start, count)?;
            let after_buffer = after.take(start, count)?;
            sums.merge(&kernel::compare(
                source.elements(&source_buffer),
                after.elements(&after_buffer),
                start,
                None,
                None,
            ));
        }
        let distance = (sums.difference.squares / count as f64).sqrt();
        let is_far_closer = distance <= MAX_DISTANCE_SHARE * self.suspect.departure;
        let has_its_pattern = correlation(&sums) >= MIN_CORRELATION;
        Ok((is_far_closer && has_its_pattern).then_some(distance))
    }
}

/// Pearson's coefficient of the two sides.
fn correlation(sums: &PairMoments) -> f64 {
    let PairMoments {
        before,
        after,
        difference,
    } = sums;
    let mean_shift = (after.pivot - before.pivot) + (after.offset - before.offset);
    let centred_squares = difference.squares - difference.finite as f64 * mean_shift * mean_shift;
    let covariance = (before.deviations + after.deviations - centred_squares) / 2.0;
    covariance / (before.deviations * after.deviations).sqrt()
}
