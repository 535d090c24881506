//! Decides what is to be read of each tensor.

use super::job::{Baseline, Job};
use super::line_up::{Obstacle, line_up};
use crate::checkpoint::{Content, TensorRef};
use crate::kernel::Grid;
use crate::names::{Names, Which};
use crate::pipeline::options::Options;
use crate::pipeline::pairing::Tensors;
use crate::pipeline::structure::Change;
use crate::result::ComparedAs;

pub(super) struct Plan {
    pub comparison: Comparison,
    /// The sides whose statistics need a read of their own, because no comparison covers them whole.
    pub descriptions: Vec<Description>,
}

/// How the two sides are compared.
pub(super) enum Comparison {
    /// Value by value, in `shape`.
    Values {
        job: Job,
        shape: Vec<u64>,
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

pub(super) struct Description {
    pub side: Which,
    pub job: Job,
}

impl Plan {
    pub fn new(tensors: Tensors, change: Change, options: &Options) -> Self {
        if options.structure_only {
            let comparison = match change {
                Change::SameShape => Comparison::Impossible(Obstacle::StructureOnly),
                _ => Comparison::Unneeded,
            };
            return Self {
                comparison,
                descriptions: Vec::new(),
            };
        }

        let comparison = match (tensors.before, tensors.after) {
            (Some(before), Some(after)) => match compare_bytes(before, after) {
                Some(comparison) => comparison,
                None => compare_values(before, after, change, options),
            },
            _ => Comparison::Unneeded,
        };
        let descriptions = match comparison {
            Comparison::Values { compared_as, .. } if compared_as != Some(ComparedAs::Overlap) => {
                Vec::new()
            }
            _ => describe_each_side(tensors),
        };
        Self {
            comparison,
            descriptions,
        }
    }

    /// The comparison's job, if it has one, and then each description's.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        let comparison = match &self.comparison {
            Comparison::Values { job, .. } | Comparison::Bytes { job } => Some(job),
            _ => None,
        };
        let descriptions = self.descriptions.iter().map(|description| &description.job);
        comparison.into_iter().chain(descriptions)
    }
}

/// The comparison for two tensors of one shape and one dtype that cannot be decoded.
fn compare_bytes(before: TensorRef, after: TensorRef) -> Option<Comparison> {
    let (Content::Bytes(before_bytes), Content::Bytes(after_bytes)) =
        (before.content, after.content)
    else {
        return None;
    };
    if before.dtype() != after.dtype() || before.shape() != after.shape() {
        return None;
    }
    let count = after.descriptor.bytes();
    if before.descriptor.bytes() != count {
        return Some(Comparison::BytesOfUnequalLength);
    }
    let baseline = Baseline {
        values: before_bytes.clone(),
        unmerged: None,
        tolerance: None,
        grid: None,
    };
    let job = Job {
        values: after_bytes.clone(),
        count,
        baseline: Some(baseline),
    };
    Some(Comparison::Bytes { job })
}

fn compare_values(
    before: TensorRef,
    after: TensorRef,
    change: Change,
    options: &Options,
) -> Comparison {
    let views = match line_up(before, after, change, options.policy.cast.as_ref()) {
        Ok(views) => views,
        Err(obstacle) => return Comparison::Impossible(obstacle),
    };
    let names = Names {
        before: Some(before.stored_name()),
        after: Some(after.stored_name()),
    };
    let baseline = Baseline {
        values: views.before,
        unmerged: views.unmerged,
        tolerance: options.policy.checks(names).limits.tolerance(),
        grid: options.pictures.then(|| Box::new(Grid::of(&views.shape))),
    };
    Comparison::Values {
        job: Job {
            values: views.after,
            count: views.shape.iter().product(),
            baseline: Some(baseline),
        },
        shape: views.shape,
        compared_as: views.compared_as,
    }
}

fn describe_each_side(tensors: Tensors) -> Vec<Description> {
    let mut descriptions = Vec::new();
    for side in [Which::Before, Which::After] {
        if let Some(tensor) = tensors.side(side)
            && let Some(values) = tensor.values()
        {
            let job = Job {
                values: values.clone(),
                count: tensor.elements(),
                baseline: None,
            };
            descriptions.reserve_exact(1);
            descriptions.push(Description { side, job });
        }
    }
    descriptions
}
