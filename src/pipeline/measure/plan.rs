//! Decides what is to be read of each tensor.

use std::mem::discriminant;

use super::job::{Baseline, Job, PairSums, Purpose, Sums};
use super::line_up::{Obstacle, line_up};
use crate::checkpoint::{Content, TensorRef};
use crate::kernel::{Grid, Moments, Precision};
use crate::names::Which;
use crate::pipeline::options::Options;
use crate::pipeline::pairing::Tensors;
use crate::pipeline::structure::Change;
use crate::policy::Matcher;
use crate::result::ComparedAs;
use crate::view::Segment;

pub(super) struct Plan {
    pub comparison: Comparison,
    /// The sides whose statistics need a read of their own, because no comparison covers them whole.
    pub stats_jobs: Vec<StatsJob>,
}

/// How the two sides are compared.
pub(super) enum Comparison {
    /// Value by value.
    Values {
        job: Job,
        compared_as: Option<ComparedAs>,
    },
    /// As two runs of bytes that cannot be decoded, and are equal or not.
    Bytes {
        job: Job,
    },
    /// Two such runs differ in length, so there is no need to read them.
    BytesOfUnequalLength,
    Impossible(Obstacle),
    /// There is one side only, or the headers have told all that was asked.
    Unneeded,
}

pub(super) struct StatsJob {
    pub side: Which,
    pub job: Job,
}

/// What the jobs of one plan have read.
#[derive(Default)]
pub(super) struct PlanSums {
    pub comparison: Option<Box<PairSums>>,
    pub whole_before: Option<Moments>,
    pub whole_after: Option<Moments>,
}

impl Plan {
    /// Tells apart the sums of [`Self::jobs`], which come in that order.
    pub fn sort_out(&self, sums: impl Iterator<Item = Sums>) -> PlanSums {
        let mut sorted = PlanSums::default();
        let mut sides = self.stats_jobs.iter().map(|stats| stats.side);
        for sums in sums {
            match sums {
                Sums::Compared(sums) => sorted.comparison = Some(sums),
                Sums::Digested(_) => unreachable!("no plan has such a job"),
                Sums::Described(moments) => match sides.next().expect("each is of a stats job") {
                    Which::Before => sorted.whole_before = Some(moments),
                    Which::After => sorted.whole_after = Some(moments),
                },
            }
        }
        sorted
    }

    pub fn new(tensors: Tensors, change: &Change, options: &Options, matcher: &Matcher) -> Self {
        if options.structure_only {
            let comparison = match change {
                Change::SameShape => Comparison::Impossible(Obstacle::StructureOnly),
                _ => Comparison::Unneeded,
            };
            return Self {
                comparison,
                stats_jobs: Vec::new(),
            };
        }

        let comparison = match (tensors.before, tensors.after) {
            (Some(before), Some(after)) => match compare_bytes(before, after) {
                Some(comparison) => comparison,
                None => compare_values(before, after, change, options, matcher),
            },
            _ => Comparison::Unneeded,
        };
        let stats_jobs = match comparison {
            Comparison::Values { compared_as, .. } if compared_as != Some(ComparedAs::Overlap) => {
                Vec::new()
            }
            _ => describe_each_side(tensors),
        };
        Self {
            comparison,
            stats_jobs,
        }
    }

    /// The comparison's job, if it has one, and then those for statistics.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        let comparison = match &self.comparison {
            Comparison::Values { job, .. } | Comparison::Bytes { job } => Some(job),
            _ => None,
        };
        let stats_jobs = self.stats_jobs.iter().map(|stats| &stats.job);
        comparison.into_iter().chain(stats_jobs)
    }
}

/// The comparison for two tensors of one shape and one dtype that cannot be decoded.
fn compare_bytes(before: TensorRef, after: TensorRef) -> Option<Comparison> {
    if let (Content::Composite(before), Content::Composite(after)) = (before.content, after.content)
        && before.layout != after.layout
    {
        return None;
    }
    let before_bytes = deciding_bytes(before)?;
    let after_bytes = deciding_bytes(after)?;
    let is_one_kind = discriminant(before.content) == discriminant(after.content);
    if !is_one_kind || before.dtype() != after.dtype() || before.shape() != after.shape() {
        return None;
    }
    if before_bytes.len != after_bytes.len {
        return Some(Comparison::BytesOfUnequalLength);
    }
    let baseline = Baseline {
        values: before_bytes.values,
        unmerged: None,
        tolerance: None,
        precision: None,
        grid: None,
        focus: None,
    };
    let job = Job {
        values: after_bytes.values,
        count: after_bytes.len,
        purpose: Purpose::Compare(baseline),
    };
    Some(Comparison::Bytes { job })
}

/// The bytes that stand in for the values of a tensor that cannot be decoded.
fn deciding_bytes(tensor: TensorRef) -> Option<Segment> {
    match tensor.content {
        Content::Bytes(bytes) => Some(Segment {
            values: bytes.clone(),
            len: tensor.descriptor.bytes(),
        }),
        Content::Composite(weight) => weight.bytes.clone(),
        Content::Values(_) | Content::Digest(_) | Content::Unknown(_) => None,
    }
}

fn compare_values(
    before: TensorRef,
    after: TensorRef,
    change: &Change,
    options: &Options,
    matcher: &Matcher,
) -> Comparison {
    let views = match line_up(before, after, change, options.policy.cast.as_ref()) {
        Ok(views) => views,
        Err(obstacle) => return Comparison::Impossible(obstacle),
    };
    let names = Tensors {
        before: Some(before),
        after: Some(after),
    }
    .names();
    let limits = matcher.checks(names).limits;
    let precision = if limits.max_ulps.is_some() {
        Precision::coarser(before.dtype(), after.dtype())
    } else {
        None
    };
    let baseline = Baseline {
        values: views.before,
        unmerged: views.unmerged,
        tolerance: limits.tolerance(before.dtype(), after.dtype()),
        precision,
        grid: options.pictures.then(|| Box::new(Grid::of(&views.shape))),
        focus: options.focus.clone(),
    };
    Comparison::Values {
        job: Job {
            values: views.after,
            count: views.shape.iter().product(),
            purpose: Purpose::Compare(baseline),
        },
        compared_as: views.compared_as,
    }
}

fn describe_each_side(tensors: Tensors) -> Vec<StatsJob> {
    let mut stats_jobs = Vec::new();
    for side in [Which::Before, Which::After] {
        if let Some(tensor) = tensors.side(side)
            && let Some(Segment { values, len }) = described(tensor)
        {
            let job = Job {
                values,
                count: len,
                purpose: Purpose::Describe,
            };
            // Every tensor's plan is held at once, and a first `push` would make room for four jobs.
            stats_jobs.reserve_exact(1);
            stats_jobs.push(StatsJob { side, job });
        }
    }
    stats_jobs
}

/// What a tensor's statistics are taken from.
fn described(tensor: TensorRef) -> Option<Segment> {
    match tensor.content {
        Content::Values(values) => Some(Segment {
            values: values.clone(),
            len: tensor.elements(),
        }),
        Content::Composite(weight) => Some(weight.floats.clone()),
        Content::Bytes(_) | Content::Digest(_) | Content::Unknown(_) => None,
    }
}
