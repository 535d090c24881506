//! What a comparison is asked to do.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::pipeline::measure::{Pass, Progress};
use crate::policy::Policy;
use crate::transform::lora::Adapter;

/// How to compare. The default reads every value on all cores, and demands equality.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which tensors are compared, and what the gate demands of them.
    pub policy: Policy,
    /// An adapter to merge into BEFORE, on the fly.
    pub lora: Option<Arc<Adapter>>,
    /// Read headers alone.
    pub structure_only: bool,
    /// Align by exact name and by the policy's renames alone.
    pub no_renames: bool,
    /// Also look for the causes that need further passes.
    pub explain: bool,
    /// Keep a histogram and a map of each pair's differences, for the HTML report.
    pub pictures: bool,
    /// How many threads read and compute; all cores if `None`. No figure depends on it.
    pub threads: Option<NonZeroUsize>,
    /// Called, from any thread, as values are read.
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

/// More threads than this only cost memory.
const MAX_THREADS: usize = 256;

impl Options {
    pub(crate) fn pass(&self) -> Pass<'_> {
        let threads = self
            .threads
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        Pass {
            threads: threads.min(MAX_THREADS),
            progress: self.progress.as_deref(),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.policy.validate()?;
        let needs_values = self
            .policy
            .needs_values()
            .or(self.explain.then_some("explain"))
            .or(self.lora.as_ref().map(|_| "lora"));
        if let Some(setting) = needs_values.filter(|_| self.structure_only) {
            return Err(Error::usage(
                format!("--structure-only reads no values, and --{setting} needs them"),
                "drop one of the two",
            ));
        }
        if self.lora.is_none()
            && self
                .policy
                .all_limits()
                .any(|limits| limits.applied_within.is_some())
        {
            return Err(Error::usage(
                "--applied-within measures an adapter, and none was given",
                "add --lora ADAPTER",
            ));
        }
        Ok(())
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
