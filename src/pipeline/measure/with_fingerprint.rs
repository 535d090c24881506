//! Measures where a side is a fingerprint. The other side is digested as it would be for one of its
//! own, so the result is the same whichever side has the weights.

use std::slice;

use super::digests::{self, Digesting};
use super::estimate::Movement;
use super::job::Job;
use super::line_up::{Obstacle, rounding};
use super::measure_once;
use super::measured::Measured;
use super::parts::Readers;
use crate::checkpoint::{Digest, Tensor};
use crate::error::Result;
use crate::names::Which;
use crate::pipeline::options::Options;
use crate::pipeline::pairing::Tensors;
use crate::pipeline::structure::{Arrangement, Change, Structure};
use crate::result::{ComparedAs, Status};
use crate::transform::Sides;
use crate::view;

/// What the digests of one row have told, beyond its entry in the report.
#[derive(Default)]
pub(in crate::pipeline) struct Digested {
    before_hash: Option<u128>,
    after_hash: Option<u128>,
    /// `None` unless it is a pair that was compared.
    pub movement: Option<Movement>,
}

impl Digested {
    /// The hash of one side's values.
    pub fn hash(&self, side: Which) -> Option<u128> {
        match side {
            Which::Before => self.before_hash,
            Which::After => self.after_hash,
        }
    }
}

/// Measures each of `structures`, and returns them in the same order.
pub(super) fn measure<'a>(
    sides: &'a Sides,
    structures: &[Structure],
    options: &Options,
    readers: Readers,
) -> Result<Vec<Measured<'a>>> {
    let mut rows = rows(sides, structures, options);
    Digesting::new(rows.iter_mut().flat_map(Row::tensors_mut)).run(readers, options)?;

    let mut all = Vec::with_capacity(rows.len());
    for (structure, row) in structures.iter().zip(rows) {
        let mut measured = if row.is_decoded() {
            Measured::from_headers(structure.clone(), structure.pairing.tensors(sides))
        } else {
            // The usual way says why it is not compared, and finds a NaN in its parts.
            measure_once(sides, slice::from_ref(structure), options, Readers::Threads)?.remove(0)
        };
        for side in [Which::Before, Which::After] {
            if let Some(digest) = row.digest(side) {
                record_side(&mut measured, side, digest);
            }
        }
        if let (Some(before), Some(after)) = (row.digest(Which::Before), row.digest(Which::After)) {
            record_pair(&mut measured, before, after);
        }
        all.push(measured);
    }
    Ok(all)
}

/// The jobs that [`measure`] gives its readers.
pub(super) fn jobs(sides: &Sides, structures: &[Structure], options: &Options) -> Vec<Job> {
    let mut rows = rows(sides, structures, options);
    Digesting::new(rows.iter_mut().flat_map(Row::tensors_mut)).jobs
}

fn rows(sides: &Sides, structures: &[Structure], options: &Options) -> Vec<Row> {
    let row = |structure: &Structure| Row::new(structure.pairing.tensors(sides), options);
    structures.iter().map(row).collect()
}

/// Copies of a row's tensors, whose values are to be replaced by digests.
struct Row {
    before: Option<Tensor>,
    after: Option<Tensor>,
}

impl Row {
    fn new(tensors: Tensors, options: &Options) -> Self {
        let mut row = Self {
            before: tensors.before.map(|tensor| tensor.to_tensor()),
            after: tensors.after.map(|tensor| tensor.to_tensor()),
        };
        if let (Some(before), Some(after)) = (tensors.before, tensors.after)
            && let Some(format) = rounding(before, after, options.policy.cast.as_ref())
            && let Some(copy) = &mut row.before
        {
            copy.map_values(|values| view::rounded(values, format));
        }
        row
    }

    fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor> {
        self.before.iter_mut().chain(&mut self.after)
    }

    fn is_decoded(&self) -> bool {
        let mut tensors = self.before.iter().chain(&self.after);
        tensors.all(|tensor| tensor.content.is_decoded())
    }

    fn digest(&self, side: Which) -> Option<&Digest> {
        let tensor = match side {
            Which::Before => self.before.as_ref(),
            Which::After => self.after.as_ref(),
        };
        tensor?.content.digest()
    }
}

fn record_side(measured: &mut Measured, side: Which, digest: &Digest) {
    measured.set_stats(side, digests::stats(digest), digest.first_nonfinite);
    let digested = measured.digested.get_or_insert_default();
    let hash = Some(digest.hashes.values);
    match side {
        Which::Before => digested.before_hash = hash,
        Which::After => digested.after_hash = hash,
    }
}

/// A digest goes by row-major positions, so two can be compared just where those are kept.
fn record_pair(measured: &mut Measured, before: &Digest, after: &Digest) {
    let diff = &mut measured.diff;
    match measured.structure.change {
        Change::SameShape if before.hashes == after.hashes => diff.status = Status::Unchanged,
        Change::SameShape => diff.status = Status::Changed,
        Change::Reshaped(Some(Arrangement::Flat)) => diff.compared_as = Some(ComparedAs::Flat),
        _ => {
            diff.reason = Some(Obstacle::NoElements.to_string());
            return;
        }
    }
    let count = diff.latest().map_or(0, |side| side.elements());
    let movement = Movement::between(before, after, count);
    diff.estimate = Some(Box::new(movement.estimate()));
    if let Err(cause) = movement.distance {
        diff.reason = Some(cause.reason().to_owned());
    }
    measured.digested.get_or_insert_default().movement = Some(movement);
}
