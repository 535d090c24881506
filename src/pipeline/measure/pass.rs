//! One pass over many tensors: fixed chunks, on threads, merged in a fixed order.
//!
//! The cuts depend on nothing but the tensors, so the figures are the same for any thread count.

use crate::error::Result;
use crate::kernel::{self, Grid, PairMoments, Tally, Tolerance};
use crate::view::View;
use crate::workers;

/// Elements in one task: enough that handing it to a thread costs nothing.
const TASK: u64 = 1 << 19;
const MOST_JOBS_IN_TASK: u64 = 128;
/// Bytes of the wider side in one read. Both sides' reads stay in the L2 cache.
const READ_BYTES: usize = 128 << 10;

/// How far a comparison has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Bytes of values that this stage has gone through.
    pub done: u64,
    /// Bytes of values in this stage. Most comparisons have one stage.
    pub total: u64,
}

/// The means of a run.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub threads: usize,
    pub progress: Option<&'a (dyn Fn(Progress) + Send + Sync)>,
}

/// One tensor to describe, or two to compare.
pub(super) struct Job {
    pub values: View,
    pub against: Option<View>,
    pub count: u64,
    pub tolerance: Option<Tolerance>,
    /// What `against` was before an adapter was merged into it.
    pub unmerged: Option<View>,
    pub grid: Option<Box<Grid>>,
}

/// A job's sums. The job's `values` are the `after` side.
#[derive(Default)]
pub(super) struct Sums {
    pub moments: PairMoments,
    pub applied: [f64; 2],
    pub bins: Vec<u64>,
    pub cells: Vec<f32>,
}

impl Sums {
    fn merge(&mut self, next: Self) {
        self.moments.merge(&next.moments);
        self.applied = [
            self.applied[0] + next.applied[0],
            self.applied[1] + next.applied[1],
        ];
        self.bins
            .iter_mut()
            .zip(next.bins)
            .for_each(|(bin, more)| *bin += more);
        self.cells
            .iter_mut()
            .zip(next.cells)
            .for_each(|(cell, other)| *cell = cell.max(other));
    }
}

impl Job {
    pub fn new(values: View, against: Option<View>, count: u64) -> Self {
        Self {
            values,
            against,
            count,
            tolerance: None,
            unmerged: None,
            grid: None,
        }
    }

    fn sizes(&self) -> impl Iterator<Item = usize> {
        self.against
            .iter()
            .chain([&self.values])
            .map(|view| view.dtype().size())
    }

    fn bytes(&self, count: u64) -> u64 {
        count.saturating_mul(self.sizes().sum::<usize>() as u64)
    }

    fn task(&self, first: u64) -> Result<Sums> {
        let (end, step) = (
            self.count.min(first + TASK),
            READ_BYTES / self.sizes().max().unwrap_or(1),
        );
        let (mut sums, mut tally) = (
            Sums::default(),
            self.grid.as_deref().copied().map(Tally::new),
        );
        for start in (first..end).step_by(step) {
            let count = step.min((end - start) as usize);
            let new = self.values.take(start, count)?;
            let after = self.values.elements(&new);
            let Some(against) = &self.against else {
                sums.moments.after.merge(&kernel::describe(after, start));
                continue;
            };
            let old = against.take(start, count)?;
            let before = against.elements(&old);
            sums.moments.merge(&kernel::compare(
                before,
                after,
                start,
                self.tolerance,
                tally.as_mut(),
            ));
            if let Some(unmerged) = &self.unmerged {
                let part = kernel::applied(
                    unmerged.elements(&unmerged.take(start, count)?),
                    before,
                    after,
                );
                sums.applied = [
                    sums.applied[0] + part.products,
                    sums.applied[1] + part.update_squares,
                ];
            }
        }
        (sums.bins, sums.cells) = tally
            .map(Tally::finish)
            .map(|s: kernel::Spread| ([s.rose, s.fell].concat(), s.cells))
            .unwrap_or_default();
        Ok(sums)
    }
}

impl Pass<'_> {
    /// Runs the jobs, and hands over each one's sums in order.
    pub(super) fn run(
        self,
        jobs: &[Job],
        mut accept: impl FnMut(usize, Sums) + Send,
    ) -> Result<()> {
        // A task starts at a job and an element. It is one cut of a large job, or several small jobs.
        let (mut tasks, mut load, mut total) = (Vec::<(usize, u64)>::new(), TASK, 0u64);
        for (index, job) in jobs.iter().enumerate() {
            job.against
                .iter()
                .chain([&job.values])
                .for_each(|view| view.announce());
            total = total.saturating_add(job.bytes(job.count));
            let weight = job.count.max(TASK / MOST_JOBS_IN_TASK);
            load = load.saturating_add(weight);
            if load > TASK {
                tasks.extend(
                    (0..weight)
                        .step_by(TASK as usize)
                        .map(|first| (index, first)),
                );
                load = weight;
            }
        }
        let jobs_of = |task: usize| {
            tasks[task].0
                ..tasks
                    .get(task + 1)
                    .map_or(jobs.len(), |next| next.0.max(tasks[task].0 + 1))
        };
        let work = |task| {
            jobs[jobs_of(task)]
                .iter()
                .map(|job| job.task(tasks[task].1))
                .collect::<Result<Vec<_>>>()
        };
        let (mut open, mut done) = (Sums::default(), 0u64);
        workers::run(self.threads, tasks.len(), work, |task, parts| {
            let first = tasks[task].1;
            for (index, sums) in jobs_of(task).zip(parts) {
                match first {
                    0 => open = sums,
                    _ => open.merge(sums),
                }
                let left = jobs[index].count - first;
                if left <= TASK {
                    accept(index, std::mem::take(&mut open));
                }
                done = done.saturating_add(jobs[index].bytes(left.min(TASK)));
            }
            self.report(done, total);
        })
    }

    pub fn report(self, done: u64, total: u64) {
        self.progress
            .inspect(|progress| progress(Progress { done, total }));
    }
}
