//! Gives tensors the digests that a fingerprint would hold for them.

use std::sync::Arc;

use super::figures;
use super::job::{Job, Purpose, Sums};
use super::parts::Readers;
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
    Digesting::new(tensors).run(Readers::Threads, options)
}

/// The tensors that have values, in the order of their files, and the job that digests each.
pub(super) struct Digesting<'a> {
    pub jobs: Vec<Job>,
    contents: Vec<&'a mut Content>,
}

impl<'a> Digesting<'a> {
    pub fn new(tensors: impl Iterator<Item = &'a mut Tensor>) -> Self {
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
        Self { jobs, contents }
    }

    pub fn run(self, readers: Readers, options: &Options) -> Result<()> {
        let mut contents = self.contents.into_iter();
        readers.run(&Vec::from_iter(&self.jobs), options, |sums| {
            let (Some(content), Sums::Digested(sums)) = (contents.next(), sums) else {
                unreachable!("each job digests one tensor");
            };
            *content = Content::Digest(Arc::new(finish(&sums)));
        })
    }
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
