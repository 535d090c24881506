//! The numeric comparator: reads every element of every tensor, and gives its figures.
//!
//! `plan` decides the jobs for each tensor, `pass` runs all jobs on threads, and `measured` turns
//! each tensor's sums into its entry in the report.

mod figures;
mod job;
mod line_up;
mod measured;
mod pass;
mod plan;
mod profile;

use std::iter::Peekable;
use std::slice;

pub(super) use figures::{ExactStats, Squares, unravel};
pub(super) use line_up::{LinedUp, line_up};
pub(super) use measured::Measured;

use super::options::Options;
use super::pairing::Tensors;
use super::structure::{Change, Structure};
use crate::error::Result;
use crate::names::Which;
use crate::result::ComparedAs;
use crate::transform::Sides;
use job::{Job, Sums};
use plan::Plan;

/// Measures each of `structures`, and returns them in the same order.
pub(super) fn measure<'a>(
    sides: &'a Sides,
    structures: &[Structure],
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    let measured = measure_once(sides, structures, options)?;
    retry_transposes_as_flat(sides, measured, options)
}

/// Swapped axes may be a plain reshape and no transpose, which the shapes alone cannot tell. So a
/// pair that differs as transposed, though its values look the same, is read again in row-major order.
/// That counts only if nothing differs then.
fn retry_transposes_as_flat<'a>(
    sides: &'a Sides,
    mut measured: Vec<Measured<'a>>,
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    let doubtful: Vec<usize> = (0..measured.len())
        .filter(|&index| may_be_flat(&measured[index]))
        .collect();
    let as_flat = |&index: &usize| Structure {
        change: Change::Reshaped(Some(ComparedAs::Flat)),
        ..measured[index].structure
    };
    let flat: Vec<Structure> = doubtful.iter().map(as_flat).collect();
    for (index, retried) in doubtful
        .into_iter()
        .zip(measure_once(sides, &flat, options)?)
    {
        if !retried.diff.moved() {
            measured[index] = retried;
        }
    }
    Ok(measured)
}

fn may_be_flat(tensor: &Measured) -> bool {
    let (Some(before), Some(after)) = (tensor.stats(Which::Before), tensor.stats(Which::After))
    else {
        return false;
    };
    tensor.diff.compared_as == Some(ComparedAs::Transposed)
        && tensor.diff.moved()
        && ExactStats::of(before) == ExactStats::of(after)
}

fn measure_once<'a>(
    sides: &'a Sides,
    structures: &[Structure],
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    let mut order: Vec<usize> = (0..structures.len()).collect();
    order.sort_by_cached_key(|&index| ReadOrder::of(structures[index].pairing.tensors(sides)));
    let plan = |index: usize| {
        let Structure { pairing, change } = structures[index];
        Planned {
            index,
            plan: Plan::new(pairing.tensors(sides), change, options),
        }
    };
    let planned: Vec<Planned> = order.into_iter().map(plan).collect();
    let jobs: Vec<&Job> = planned
        .iter()
        .flat_map(|planned| planned.plan.jobs())
        .collect();

    let mut collector = Collector::new(sides, structures, &planned);
    pass::run(&jobs, options, |sums| collector.accept(sums))?;
    Ok(collector.finish())
}

/// The order of the files, so that a disk or a server is read from front to back: AFTER's, and
/// then what only BEFORE has.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ReadOrder {
    InAfter(usize),
    InBefore(usize),
}

impl ReadOrder {
    fn of(tensors: Tensors) -> Self {
        match tensors.after {
            Some(after) => Self::InAfter(after.history.position),
            None => Self::InBefore(tensors.before.map_or(0, |before| before.history.position)),
        }
    }
}

/// The plan for the tensor at `index` of the structures.
struct Planned {
    index: usize,
    plan: Plan,
}

/// Finishes each tensor as soon as its last job is done, so that the sums of all are never held at once.
struct Collector<'a, 'p> {
    sides: &'a Sides,
    structures: &'p [Structure],
    /// In the order of their jobs.
    unfinished: Peekable<slice::Iter<'p, Planned>>,
    /// The sums that have come for the first of those.
    sums: Vec<Sums>,
    /// In the order of the structures.
    finished: Vec<Option<Measured<'a>>>,
}

impl<'a, 'p> Collector<'a, 'p> {
    fn new(sides: &'a Sides, structures: &'p [Structure], planned: &'p [Planned]) -> Self {
        let mut collector = Self {
            sides,
            structures,
            unfinished: planned.iter().peekable(),
            sums: Vec::new(),
            finished: structures.iter().map(|_| None).collect(),
        };
        // The first tensors may have no jobs at all.
        collector.finish_ready_tensors();
        collector
    }

    fn accept(&mut self, sums: Sums) {
        self.sums.push(sums);
        self.finish_ready_tensors();
    }

    fn finish_ready_tensors(&mut self) {
        while let Some(ready) = self
            .unfinished
            .next_if(|next| next.plan.jobs().count() == self.sums.len())
        {
            let structure = self.structures[ready.index];
            let tensors = structure.pairing.tensors(self.sides);
            let sums = ready.plan.sort_out(self.sums.drain(..));
            let measured = Measured::new(structure, tensors, &ready.plan.comparison, sums);
            self.finished[ready.index] = Some(measured);
        }
    }

    fn finish(self) -> Vec<Measured<'a>> {
        self.finished
            .into_iter()
            .map(|tensor| tensor.expect("every job has run"))
            .collect()
    }
}
