//! Gives tensors the digests that a fingerprint would hold for them.

use std::sync::Arc;

use super::figures;
use super::job::{Job, Purpose, Sums};
use super::pass;
use crate::checkpoint::{Content, Digest, DigestStats, Tensor};
use crate::error::Result;
use crate::kernel::DigestSums;
use crate::pipeline::options::Options;
use crate::result::Stats;

/// Replaces the values of each tensor that has any by their digest, in one pass over the files.
pub(in crate::pipeline) fn digest_all<'a>(
    tensors: impl Iterator<Item = &'a mut Tensor>,
    options: &Options,
) -> Result<()> {
    let mut tensors: Vec<&mut Tensor> = tensors.collect();
    tensors.sort_by_key(|tensor| tensor.history.position);
    let mut jobs = Vec::new();
    let mut contents = Vec::new();
    for tensor in tensors {
        if let Some(values) = tensor.values() {
            jobs.push(Job {
                values: values.clone(),
                count: tensor.descriptor.elements(),
                purpose: Purpose::Digest,
            });
            contents.push(&mut tensor.content);
        }
    }

    let mut contents = contents.into_iter();
    pass::run(&Vec::from_iter(&jobs), options, |sums| {
        let (Some(content), Sums::Digested(sums)) = (contents.next(), sums) else {
            unreachable!("each job digests one tensor");
        };
        *content = Content::Digest(Arc::new(finish(&sums)));
    })
}

fn finish(sums: &DigestSums) -> Digest {
    let stats = figures::stats(&sums.moments);
    Digest {
        hashes: sums.hashes,
        stats: DigestStats {
            mean: stats.mean,
            std: stats.std,
            min: stats.min,
            max: stats.max,
            l2: stats.l2,
            nan: stats.nan,
            inf: stats.inf,
            zeros: stats.zeros,
        },
        first_nonfinite: sums.moments.first_nonfinite,
        sketch: sums.rounded_sketch(),
    }
}

/// A digest's statistics, as a report has them.
pub(super) fn stats(digest: &Digest) -> Stats {
    let stats = &digest.stats;
    Stats {
        mean: stats.mean,
        std: stats.std,
        min: stats.min,
        max: stats.max,
        l2: stats.l2,
        nan: stats.nan,
        inf: stats.inf,
        zeros: stats.zeros,
    }
}
