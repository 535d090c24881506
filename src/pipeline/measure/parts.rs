//! A pass that is cut into parts, for other processes or machines to read.
//!
//! A part is a range of the pass's tasks. Its worker opens the same inputs, comes to the same jobs,
//! and sends back the sums of each task. Those are merged in the order in which threads' sums would
//! be, so no figure depends on how the pass was cut.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::job::{Job, Sums};
use super::pass::{Merger, Pass};
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::options::Options;
use crate::transform::Sides;
use crate::workers;

/// A pass is cut into about this many parts, so that a large cluster has several for each core.
const USUAL_PARTS: u64 = 4096;
/// A smaller part would cost more to schedule than to read.
const MIN_PART_BYTES: u64 = 16 << 20;
/// A larger one would take long to repeat when its worker is lost.
const MAX_PART_BYTES: u64 = 1 << 30;

/// Runs the parts of a comparison wherever it likes, for [`compare_in_parts`](crate::compare_in_parts).
pub trait Executor {
    /// Has [`measure_part`](crate::measure_part) called for each of `parts`, and hands `accept` what
    /// each call gave, in the order of the parts. Both are opaque bytes, for this version of stdiff alone.
    ///
    /// # Errors
    /// Any error, be it `accept`'s or a worker's, ends the comparison.
    fn run(&self, parts: &[Vec<u8>], accept: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

/// What a worker is asked for.
#[derive(Serialize, Deserialize, PartialEq)]
struct Part {
    /// What the worker has to arrive at too: see [`stamp`].
    stamp: u128,
    tasks: Range<usize>,
}

/// What it answers.
#[derive(Serialize, Deserialize)]
struct Answer {
    part: Part,
    /// For each task, those of each of its jobs.
    sums: Vec<Vec<Sums>>,
}

/// Who reads the values of a pass.
#[derive(Clone, Copy)]
pub(super) enum Readers<'a> {
    Threads,
    Workers {
        executor: &'a dyn Executor,
        sides: &'a Sides,
    },
}

impl Readers<'_> {
    /// Runs the jobs, and hands each one's sums to `accept`, in the order of the jobs.
    pub fn run(
        self,
        jobs: &[&Job],
        options: &Options,
        accept: impl FnMut(Sums) + Send,
    ) -> Result<()> {
        let pass = Pass::new(jobs);
        match self {
            Self::Threads => pass.run(options, accept),
            Self::Workers { executor, sides } => delegate(&pass, sides, options, executor, accept),
        }
    }
}

fn delegate(
    pass: &Pass,
    sides: &Sides,
    options: &Options,
    executor: &dyn Executor,
    accept: impl FnMut(Sums),
) -> Result<()> {
    let parts = cut(pass, stamp(pass.jobs, sides, options));
    let messages = Vec::from_iter(parts.iter().map(encode));
    let mut awaited = parts.iter();
    let mut merger = Merger::new(pass, options, accept);
    executor.run(&messages, &mut |message| {
        options.check_cancelled()?;
        let Answer { part, sums } = decode(message)?;
        if awaited.next() != Some(&part) || sums.len() != part.tasks.len() {
            return Err(bad_answer());
        }
        for (task, sums) in part.tasks.zip(sums) {
            if !pass.could_give(task, &sums) {
                return Err(bad_answer());
            }
            merger.add(task, sums);
        }
        Ok(())
    })?;
    if awaited.next().is_some() {
        return Err(bad_answer());
    }
    Ok(())
}

/// A worker's side of [`delegate`].
pub(super) fn answer(
    jobs: &[&Job],
    sides: &Sides,
    options: &Options,
    part: &[u8],
) -> Result<Vec<u8>> {
    let pass = Pass::new(jobs);
    let part: Part = decode(part)?;
    if part.stamp != stamp(pass.jobs, sides, options) || part.tasks.end > pass.task_count() {
        let error = Error::new(
            ErrorKind::Changed,
            "a worker found other files, options or another version of stdiff than the comparison began with",
            "wait until the writer has finished, and give every worker the same paths and version",
        );
        let inputs = format!("{} or {}", sides.before.source(), sides.after.source());
        return Err(error.in_file(inputs));
    }
    let tasks = Vec::from_iter(part.tasks.clone());
    for &task in &tasks {
        pass.announce(task);
    }
    let sums = workers::map(options.thread_count(), &tasks, |&task| {
        options.check_cancelled()?;
        pass.read(task)
    })?;
    Ok(encode(&Answer { part, sums }))
}

/// By bytes, and so across tensors and within them.
fn cut(pass: &Pass, stamp: u128) -> Vec<Part> {
    let part_bytes = (pass.bytes() / USUAL_PARTS).clamp(MIN_PART_BYTES, MAX_PART_BYTES);
    let mut parts = Vec::new();
    let mut first = 0;
    let mut bytes = 0;
    for task in 0..pass.task_count() {
        bytes += pass.bytes_of(task);
        let end = task + 1;
        if bytes >= part_bytes || end == pass.task_count() {
            let tasks = first..end;
            parts.push(Part { stamp, tasks });
            first = end;
            bytes = 0;
        }
    }
    parts
}

/// A hash of all that the sums depend on. It has no path, since a worker may know a file by another.
fn stamp(jobs: &[&Job], sides: &Sides, options: &Options) -> u128 {
    let mut hasher = XxHash3_128::new();
    let mut add = |text: String| {
        hasher.write(text.as_bytes());
        hasher.write(b"\n");
    };
    add(env!("CARGO_PKG_VERSION").to_owned());

    let mut origins = vec![sides.before.origin(), sides.after.origin()];
    origins.extend(options.lora.iter().map(|adapter| adapter.origin()));
    origins.extend(options.base.iter().map(|base| base.origin()));
    for origin in origins {
        for file in origin.files() {
            add(format!("{} {:?}", file.len(), file.version()));
        }
    }
    for tensor in sides.before.tensors().chain(sides.after.tensors()) {
        let names = [tensor.stored_name(), tensor.descriptor.name()];
        add(format!(
            "{names:?} {:?} {:?}",
            tensor.history.sources(),
            tensor.shape()
        ));
    }
    let policy = &options.policy;
    for map in &policy.maps {
        add(format!("{:?}", map.steps()));
    }
    add(format!(
        "{:?} {:?} {:?} {}",
        policy.only, policy.ignore, policy.cast, options.updates
    ));
    for job in jobs {
        add(job.outline());
    }
    hasher.finish_128()
}

/// A message ends in its hash, since one flipped bit of a count could turn a failure into a pass.
fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut message = postcard::to_stdvec(value).expect("every sequence has a length");
    message.extend(XxHash3_128::oneshot(&message).to_le_bytes());
    message
}

fn decode<T: DeserializeOwned>(message: &[u8]) -> Result<T> {
    let (body, &hash) = message.split_last_chunk().ok_or_else(bad_answer)?;
    if XxHash3_128::oneshot(body) != u128::from_le_bytes(hash) {
        return Err(bad_answer());
    }
    postcard::from_bytes(body).map_err(|_| bad_answer())
}

fn bad_answer() -> Error {
    Error::usage(
        "the executor lost, damaged or reordered a part of the comparison",
        "pass on each part and each answer as it is, in order, between equal versions of stdiff",
    )
}
