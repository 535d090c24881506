//! One pass over many tensors: fixed chunks, on threads, merged in a fixed order.
//!
//! The cuts depend on nothing but the tensors, so the figures are the same for any thread count.

use std::ops::Range;

use super::job::{Job, Sums};
use crate::error::Result;
use crate::pipeline::options::{Options, Progress};
use crate::workers;

/// Elements in one task: enough that handing it to a thread costs nothing. Another number
/// would change the last digits of every figure, and so the bytes of every fingerprint.
const TASK_ELEMENTS: u64 = 1 << 19;
/// However small a job is, it counts for this much, so that a task holds 128 jobs at most.
const MIN_JOB_ELEMENTS: u64 = TASK_ELEMENTS / 128;

/// What a thread takes at a time: one chunk of a large job, or several whole small jobs.
struct Task {
    jobs: Range<usize>,
    /// The first element. It is 0, except in the later chunks of a large job.
    start: u64,
}

/// Some jobs, cut into tasks, which go by their numbers.
pub(super) struct Pass<'a> {
    pub jobs: &'a [&'a Job],
    tasks: Vec<Task>,
}

impl<'a> Pass<'a> {
    pub fn new(jobs: &'a [&'a Job]) -> Self {
        let tasks = cut_into_tasks(jobs);
        Self { jobs, tasks }
    }

    /// Runs the jobs on threads, and hands each one's sums to `accept`, in the order of the jobs.
    pub fn run(&self, options: &Options, accept: impl FnMut(Sums) + Send) -> Result<()> {
        for job in self.jobs {
            job.announce();
        }
        let work = |task| {
            options.check_cancelled()?;
            self.read(task)
        };
        let mut merger = Merger::new(self, options, accept);
        let merge = |task, sums| merger.add(task, sums);
        workers::run(options.thread_count(), self.task_count(), work, merge)
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// The bytes of values that all the tasks read.
    pub fn bytes(&self) -> u64 {
        let bytes = self.jobs.iter().map(|job| job.bytes_in(0..job.count));
        bytes.fold(0, u64::saturating_add)
    }

    pub fn bytes_of(&self, task: usize) -> u64 {
        let shares = self.shares(task);
        shares.map(|share| share.job.bytes_in(share.elements)).sum()
    }

    /// Tells the stores that this task is the next to be read.
    pub fn announce(&self, task: usize) {
        for share in self.shares(task) {
            share.job.announce_part(share.elements);
        }
    }

    /// The sums of each of a task's jobs.
    pub fn read(&self, task: usize) -> Result<Vec<Sums>> {
        let shares = self.shares(task);
        shares.map(|share| share.job.read(share.elements)).collect()
    }

    /// Whether sums that came from elsewhere are of the kinds that [`Self::read`] gives.
    pub fn could_give(&self, task: usize, sums: &[Sums]) -> bool {
        let mut pairs = self.shares(task).zip(sums);
        sums.len() == self.tasks[task].jobs.len()
            && pairs.all(|(share, sums)| share.job.could_give(sums))
    }

    fn shares(&self, task: usize) -> impl Iterator<Item = Share<'a>> {
        let Task { ref jobs, start } = self.tasks[task];
        self.jobs[jobs.clone()].iter().map(move |job| Share {
            job,
            elements: start..job.count.min(start + TASK_ELEMENTS),
        })
    }
}

/// What a task reads of one of its jobs.
struct Share<'a> {
    job: &'a Job,
    elements: Range<u64>,
}

/// Makes the sums of whole jobs from those of tasks, which have to come in order.
pub(super) struct Merger<'a, Accept> {
    pass: &'a Pass<'a>,
    options: &'a Options,
    accept: Accept,
    /// The sums of the chunks so far of the job that is not finished.
    unfinished: Option<Sums>,
    progress: Progress,
}

impl<'a, Accept: FnMut(Sums)> Merger<'a, Accept> {
    pub fn new(pass: &'a Pass, options: &'a Options, accept: Accept) -> Self {
        Self {
            pass,
            options,
            accept,
            unfinished: None,
            progress: Progress {
                done: 0,
                total: pass.bytes(),
            },
        }
    }

    pub fn add(&mut self, task: usize, chunks: Vec<Sums>) {
        for (share, chunk) in self.pass.shares(task).zip(chunks) {
            let sums = match self.unfinished.take() {
                Some(mut earlier) => {
                    earlier.merge(&chunk);
                    earlier
                }
                None => chunk,
            };
            if share.elements.end == share.job.count {
                (self.accept)(sums);
            } else {
                self.unfinished = Some(sums);
            }
        }
        self.progress.done = self.progress.done.saturating_add(self.pass.bytes_of(task));
        self.options.report(self.progress);
    }
}

fn cut_into_tasks(jobs: &[&Job]) -> Vec<Task> {
    let mut tasks: Vec<Task> = Vec::new();
    let mut room_in_last_task = 0;
    for (index, job) in jobs.iter().enumerate() {
        let weight = job.count.max(MIN_JOB_ELEMENTS);
        if let Some(last) = tasks.last_mut()
            && weight <= room_in_last_task
        {
            last.jobs.end += 1;
            room_in_last_task -= weight;
            continue;
        }
        for start in (0..weight).step_by(TASK_ELEMENTS as usize) {
            tasks.push(Task {
                jobs: index..index + 1,
                start,
            });
        }
        room_in_last_task = TASK_ELEMENTS.saturating_sub(weight);
    }
    tasks
}
