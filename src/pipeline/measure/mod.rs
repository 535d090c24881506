//! The numeric comparator: reads every element of every tensor, and gives its figures.
//!
//! `plan` decides the jobs for each tensor, `pass` runs all jobs on threads, or `parts` elsewhere,
//! and `measured` turns each tensor's sums into its entry in the report. Where a side has no values, `with_fingerprint`
//! takes the `digests` of the other, and gives an `estimate`.

mod digests;
mod estimate;
mod figures;
mod job;
mod line_up;
mod measured;
mod parts;
mod pass;
mod plan;
mod profile;
mod updates;
mod with_fingerprint;

use std::iter::Peekable;
use std::slice;

pub(super) use digests::digest_all;
pub(super) use estimate::Movement;
pub(super) use figures::{ExactStats, Squares, unravel};
pub(super) use line_up::{LinedUp, line_up};
pub(super) use measured::Measured;
pub use parts::Executor;

use super::options::Options;
use super::pairing::Tensors;
use super::structure::{self, Arrangement, AxisOrder, Change, Structure};
use crate::error::Result;
use crate::policy::Matcher;
use crate::transform::Sides;
use job::{Job, Sums};
use parts::Readers;
use plan::Plan;

/// Measures each of `structures`, and returns them in the same order.
pub(super) fn measure<'a>(
    sides: &'a Sides,
    structures: &[Structure],
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    measure_by(sides, structures, options, None)
}

/// As [`measure`]. An executor's workers take the first pass, which reads every value.
pub(super) fn measure_by<'a>(
    sides: &'a Sides,
    structures: &[Structure],
    options: &Options,
    executor: Option<&dyn Executor>,
) -> Result<Vec<Measured<'a>>> {
    let readers = match executor {
        Some(executor) => Readers::Workers { executor, sides },
        None => Readers::Threads,
    };
    if goes_by_digests(sides, options) {
        return with_fingerprint::measure(sides, structures, options, readers);
    }
    let measured = measure_once(sides, structures, options, readers)?;
    try_other_axis_orders(sides, measured, options)
}

/// A worker's answer to one part of the pass that [`measure_by`] has handed out.
pub(super) fn measure_part(
    sides: &Sides,
    structures: &[Structure],
    options: &Options,
    part: &[u8],
) -> Result<Vec<u8>> {
    if goes_by_digests(sides, options) {
        let jobs = with_fingerprint::jobs(sides, structures, options);
        return parts::answer(&Vec::from_iter(&jobs), sides, options, part);
    }
    let planned = plan_all(sides, structures, options);
    parts::answer(&jobs_of(&planned), sides, options, part)
}

fn goes_by_digests(sides: &Sides, options: &Options) -> bool {
    sides.has_fingerprint() && !options.structure_only
}

/// Where equal axes leave several permutations, the shapes cannot tell which is meant. So a pair that
/// differs in the first is read in the others too, and keeps the one in which it differs least.
fn try_other_axis_orders<'a>(
    sides: &'a Sides,
    mut measured: Vec<Measured<'a>>,
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    let mut owners = Vec::new();
    let mut alternatives = Vec::new();
    for (index, tensor) in measured.iter().enumerate() {
        for order in untried_orders(tensor) {
            owners.push(index);
            alternatives.push(Structure {
                pairing: tensor.structure.pairing,
                change: Change::Reshaped(Some(Arrangement::Permuted(order))),
            });
        }
    }
    let alternatives = measure_once(sides, &alternatives, options, Readers::Threads)?;
    for (index, alternative) in owners.into_iter().zip(alternatives) {
        if alternative.differs_less_than(&measured[index]) {
            measured[index] = alternative;
        }
    }
    Ok(measured)
}

fn untried_orders(tensor: &Measured) -> Vec<AxisOrder> {
    let Change::Reshaped(Some(Arrangement::Permuted(tried))) = &tensor.structure.change else {
        return Vec::new();
    };
    match tensor.diff.sides() {
        Some((before, after)) if tensor.diff.moved() => {
            let mut orders = structure::orders(&before.shape, &after.shape);
            orders.retain(|order| order != tried);
            orders
        }
        _ => Vec::new(),
    }
}

fn measure_once<'a>(
    sides: &'a Sides,
    structures: &[Structure],
    options: &Options,
    readers: Readers,
) -> Result<Vec<Measured<'a>>> {
    let planned = plan_all(sides, structures, options);
    let from_headers = |structure: &Structure| {
        Measured::from_headers(structure.clone(), structure.pairing.tensors(sides))
    };
    let mut collector = Collector::new(structures.iter().map(from_headers).collect(), &planned);
    readers.run(&jobs_of(&planned), options, |sums| collector.accept(sums))?;
    Ok(collector.finish())
}

/// In the order in which they are to be read.
fn plan_all(sides: &Sides, structures: &[Structure], options: &Options) -> Vec<Planned> {
    let mut order: Vec<usize> = (0..structures.len()).collect();
    order.sort_by_cached_key(|&index| ReadOrder::of(structures[index].pairing.tensors(sides)));
    let matcher = Matcher::new(&options.policy);
    let plan = |index: usize| {
        let Structure { pairing, change } = &structures[index];
        Planned {
            index,
            plan: Plan::new(pairing.tensors(sides), change, options, &matcher),
        }
    };
    order.into_iter().map(plan).collect()
}

fn jobs_of(planned: &[Planned]) -> Vec<&Job> {
    let jobs = planned.iter().flat_map(|planned| planned.plan.jobs());
    jobs.collect()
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
    /// In the order of their jobs.
    unfinished: Peekable<slice::Iter<'p, Planned>>,
    /// The sums that have come for the first of those.
    sums: Vec<Sums>,
    /// In the order of the structures. They are large, and so are completed where they lie.
    measured: Vec<Measured<'a>>,
}

impl<'a, 'p> Collector<'a, 'p> {
    fn new(from_headers: Vec<Measured<'a>>, planned: &'p [Planned]) -> Self {
        let mut collector = Self {
            unfinished: planned.iter().peekable(),
            sums: Vec::new(),
            measured: from_headers,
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
            let sums = ready.plan.sort_out(self.sums.drain(..));
            self.measured[ready.index].record(&ready.plan.comparison, sums);
        }
    }

    fn finish(mut self) -> Vec<Measured<'a>> {
        assert!(self.unfinished.next().is_none(), "every job has run");
        self.measured
    }
}
