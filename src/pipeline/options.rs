//! What a comparison is asked to do.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Focus;
use crate::policy::{Denial, Limit, Policy};
use crate::transform::{self, Adapter};

/// More threads than this only cost memory.
const MAX_THREADS: usize = 256;

/// How to compare. The default reads every value on all cores, and demands equality.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which tensors are compared, and what the gate demands of them.
    pub policy: Policy,
    /// An adapter to merge into BEFORE, on the fly.
    pub lora: Option<Arc<Adapter>>,
    /// Both sides are LoRA adapters: compare each target's ΔW, and not its factors.
    pub updates: bool,
    /// Compare what each side did to this checkpoint. A side may then be an adapter.
    pub base: Option<Checkpoint>,
    /// Read headers alone.
    pub structure_only: bool,
    /// Also compare every other file of the two folders. One that differs is a `file` violation.
    pub whole: bool,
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
    /// Set it, from any thread, to end the job soon with [`ErrorKind::Cancelled`].
    pub cancel: Option<Arc<AtomicBool>>,
    /// With `explain`, look only for the causes that a map can express.
    pub(super) explains_layouts_only: bool,
    /// Where a single pair is measured: what to look for inside it.
    pub(super) focus: Option<Arc<Focus>>,
}

/// How far a comparison has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Bytes of values that this stage has gone through.
    pub done: u64,
    /// Bytes of values in this stage. Most comparisons have one stage.
    pub total: u64,
}

/// Whether alignment looks for renames that the user did not give.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inference {
    On,
    Off,
}

impl Options {
    pub(super) fn validate(&self) -> Result<()> {
        self.policy.validate()?;
        if self.structure_only
            && let Some(setting) = self.setting_that_needs_values()
        {
            let cause = format!("--structure-only reads no values, and --{setting} needs them");
            return Err(Error::usage(cause, "drop one of the two"));
        }
        if self.policy.sets(Limit::AppliedWithin) && self.lora.is_none() {
            let cause = "--applied-within measures an adapter, and none was given";
            return Err(Error::usage(cause, "add --lora ADAPTER"));
        }
        if self.policy.all_min_rel_l2().next().is_some() && self.lora.is_some() {
            let cause = "with --lora, rel L2 is the distance from the merge, which --min-rel-l2 must not demand";
            return Err(Error::usage(cause, "use --applied-within instead"));
        }
        let is_about_factors =
            |denial: &&Denial| matches!(denial, Denial::InertAdapter | Denial::InertModules);
        if self.lora.is_some()
            && let Some(denial) = self.policy.deny.iter().find(is_about_factors)
        {
            let cause = format!(
                "--deny {} looks at AFTER's factors, and not at those of --lora",
                denial.name()
            );
            return Err(Error::usage(
                cause,
                "check the adapter in a run of its own, against itself",
            ));
        }
        if self.compares_updates()
            && let Some(setting) = self.setting_that_needs_weights()
        {
            let flag = if self.updates { "--updates" } else { "--base" };
            let cause = format!("{flag} compares updates, and {setting} is about weights");
            return Err(Error::usage(cause, "drop one of the two"));
        }
        Ok(())
    }

    fn setting_that_needs_weights(&self) -> Option<&'static str> {
        if self.lora.is_some() {
            Some("--lora")
        } else if !self.policy.maps.is_empty() {
            Some("a [[map]]")
        } else if self.policy.sets(Limit::Close) {
            Some("--close")
        } else if self.policy.sets(Limit::MaxUlps) {
            Some("--max-ulps")
        } else if self.explain {
            Some("--explain")
        } else if self.policy.deny.iter().any(|denial| denial.is_finding()) {
            Some("--deny FINDING")
        } else {
            None
        }
    }

    /// Whether the sides stand for what training did, and not for weights.
    pub(super) fn compares_updates(&self) -> bool {
        self.updates || self.base.is_some()
    }

    fn setting_that_needs_values(&self) -> Option<&'static str> {
        if let Some(setting) = self.policy.setting_that_needs_values() {
            Some(setting)
        } else if self.explain {
            Some("explain")
        } else if self.lora.is_some() {
            Some("lora")
        } else if self.whole {
            Some("whole")
        } else {
            None
        }
    }

    pub(super) fn transforms(&self) -> transform::Settings<'_> {
        transform::Settings {
            adapter: self.lora.as_deref(),
            renames: &self.policy.renames,
            before_prefix: self.policy.before_prefix.as_deref(),
            after_prefix: self.policy.after_prefix.as_deref(),
            maps: &self.policy.maps,
            updates: self.updates,
            base: self.base.as_ref(),
        }
    }

    pub(super) fn inference(&self) -> Inference {
        if self.no_renames {
            Inference::Off
        } else {
            Inference::On
        }
    }

    /// Whether leftovers that hold equal values are paired.
    pub(super) fn pairs_by_content(&self) -> bool {
        !self.no_renames && !self.structure_only
    }

    /// Whether the causes that need further passes are looked for.
    pub(super) fn explains(&self) -> bool {
        self.explain || self.policy.needs_explain()
    }

    pub(super) fn thread_count(&self) -> usize {
        let threads = self
            .threads
            .or_else(|| thread::available_parallelism().ok());
        threads.map_or(1, NonZeroUsize::get).min(MAX_THREADS)
    }

    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.cancel.as_ref().is_some_and(|flag| flag.load(Relaxed)) {
            let error = Error::new(ErrorKind::Cancelled, "it was cancelled", "run it again");
            return Err(error);
        }
        Ok(())
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(callback) = &self.progress {
            callback(progress);
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
