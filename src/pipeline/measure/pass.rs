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

impl Task {
    /// The elements of one of its jobs that it reads.
    fn elements_of(&self, job: &Job) -> Range<u64> {
        self.start..job.count.min(self.start + TASK_ELEMENTS)
    }
}

/// Runs the jobs, and hands each one's sums to `accept`, in the order of the jobs.
pub(super) fn run(
    jobs: &[&Job],
    options: &Options,
    mut accept: impl FnMut(Sums) + Send,
) -> Result<()> {
    let mut progress = Progress { done: 0, total: 0 };
    for job in jobs {
        job.announce();
        progress.total = progress.total.saturating_add(job.bytes_in(0..job.count));
    }

    let tasks = cut_into_tasks(jobs);
    let work = |index: usize| -> Result<Vec<Sums>> {
        let task = &tasks[index];
        jobs[task.jobs.clone()]
            .iter()
            .map(|job| job.read(task.elements_of(job)))
            .collect()
    };
    // The sums of the chunks so far of the job that is not finished.
    let mut unfinished: Option<Sums> = None;
    let merge = |index: usize, chunks: Vec<Sums>| {
        let task = &tasks[index];
        for (job, chunk) in jobs[task.jobs.clone()].iter().zip(chunks) {
            let sums = match unfinished.take() {
                Some(mut earlier) => {
                    earlier.merge(&chunk);
                    earlier
                }
                None => chunk,
            };
            let elements = task.elements_of(job);
            if elements.end == job.count {
                accept(sums);
            } else {
                unfinished = Some(sums);
            }
            progress.done = progress.done.saturating_add(job.bytes_in(elements));
        }
        options.report(progress);
    };
    workers::run(options.thread_count(), tasks.len(), work, merge)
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
