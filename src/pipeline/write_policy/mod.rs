//! The job that writes the tightest readable policy that a pair passes.
//!
//! `layout` finds the renames and maps, and compares the pair through them. `rules` turns that
//! report into checks. The text is then read back, and has to pass the pair.

mod layout;
mod rules;

use super::diff::compare;
use super::options::Options;
use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::{Error, Result};
use crate::policy::{Draft, Policy};
use crate::result::{Diff, Input};
use crate::transform::Sides;

/// Room for another run of the same recipe, and too little for twice the learning rate.
const DEFAULT_HEADROOM: f64 = 1.5;

/// How to write a policy.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PolicyOptions {
    /// How the pair is compared. Its policy may filter, rename, map and cast, and all that is
    /// written too. It may have no checks.
    pub common: Options,
    /// How the checkpoints were opened. A policy has no keys for that, so a comment says it.
    pub open: OpenOptions,
    /// Each limit is this many times the worst drift in its family. At least 1; 1.5 by default.
    pub headroom: f64,
}

impl Default for PolicyOptions {
    fn default() -> Self {
        Self {
            common: Options::default(),
            open: OpenOptions::default(),
            headroom: DEFAULT_HEADROOM,
        }
    }
}

/// Writes the tightest readable policy that this pair passes, as the text of a policy file.
///
/// It has maps and renames for the layout that can be proved, and a commented rule for each
/// family of tensors. [`Policy::from_toml`] reads it.
///
/// ```no_run
/// use stdiff::{Checkpoint, PolicyOptions};
///
/// let before = Checkpoint::open("original/")?;
/// let after = Checkpoint::open("port/")?;
/// let text = stdiff::write_policy(&before, &after, &PolicyOptions::default())?;
/// std::fs::write("stdiff.toml", text)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// As [`compare()`], and if the pair passes only with a check switched off: it has new NaN, or
/// values that cannot be compared. Also if tensors traded places, such as Q and K in one layer.
pub fn write_policy(
    before: &Checkpoint,
    after: &Checkpoint,
    options: &PolicyOptions,
) -> Result<String> {
    options.validate()?;
    let job = Job {
        inputs: Sides {
            before: before.clone(),
            after: after.clone(),
        },
        options: &options.common,
    };
    let layout = layout::find(&job)?;
    let rules = rules::write(&layout.diff, layout.policy.cast.as_ref(), options.headroom)?;
    let has_limits = rules.iter().any(|rule| !rule.entry.limits.is_empty());

    let mut heading = vec!["Written by `stdiff policy` from this pair:".to_owned()];
    heading.extend(describe_pair(&layout.diff));
    heading.extend(options.flags_to_repeat());
    if has_limits {
        let headroom = options.headroom;
        heading.push(format!(
            "Each limit is {headroom} times the worst drift in its family, rounded up."
        ));
    }
    if has_limits && job.inputs.has_fingerprint() {
        heading.push(
            "Against a fingerprint, each drift is the upper bound of an estimate.".to_owned(),
        );
    }
    heading.extend(rules::caution(&layout.diff));
    let draft = Draft {
        heading,
        top_level: layout.policy,
        rename_comment: layout.rename_comment,
        maps: layout.maps,
        rules,
    };
    let text = draft.to_toml()?;
    job.check_that_it_passes(&text)?;
    Ok(text)
}

impl PolicyOptions {
    fn validate(&self) -> Result<()> {
        if !(self.headroom.is_finite() && self.headroom >= 1.0) {
            let cause = format!("--headroom cannot be {}", self.headroom);
            return Err(Error::usage(
                cause,
                "give a factor of 1 or more, such as 1.5",
            ));
        }
        let mut uncast = self.common.policy.clone();
        uncast.cast = None;
        if uncast.is_custom() {
            let cause = "the checks of a written policy are measured, and cannot be given";
            return Err(Error::usage(
                cause,
                "give only maps, renames, filters and a cast, and add checks afterwards",
            ));
        }
        if self.common.structure_only || self.common.whole {
            let cause = "a policy is written from the tensors' values, and from nothing else";
            return Err(Error::usage(cause, "drop --structure-only and --whole"));
        }
        Ok(())
    }

    /// A line that names the flags which shaped the comparison, and have no key.
    fn flags_to_repeat(&self) -> Option<String> {
        let mut flags = Vec::new();
        if let Some(variant) = &self.open.variant {
            flags.push(format!("--variant {variant}"));
        }
        if self.open.raw {
            flags.push("--raw".to_owned());
        }
        if self.common.no_renames {
            flags.push("--no-renames".to_owned());
        }
        if self.common.lora.is_some() {
            flags.push("--lora ADAPTER".to_owned());
        }
        (!flags.is_empty()).then(|| format!("Use it with {}.", flags.join(" ")))
    }
}

fn describe_pair(diff: &Diff) -> [String; 2] {
    let describe = |input: &Input| match &input.revision {
        Some(revision) => format!("{} at {revision}", input.source),
        None => input.source.clone(),
    };
    [
        format!("  BEFORE  {}", describe(&diff.before)),
        format!("  AFTER   {}", describe(&diff.after)),
    ]
}

/// The pair, which is compared several times.
struct Job<'a> {
    inputs: Sides,
    options: &'a Options,
}

impl Job<'_> {
    /// The user's options, with this policy in the place of theirs.
    fn options_with(&self, policy: Policy) -> Options {
        Options {
            policy,
            explain: false,
            pictures: false,
            ..self.options.clone()
        }
    }

    fn diff(&self, policy: Policy) -> Result<Diff> {
        let options = self.options_with(policy);
        Ok(compare(&self.inputs.before, &self.inputs.after, &options)?.diff)
    }

    /// A diff with the findings that a map can express. A fingerprint gives none.
    fn explained_diff(&self, policy: Policy) -> Result<Diff> {
        let mut options = self.options_with(policy);
        options.explain = !self.inputs.has_fingerprint();
        options.explains_layouts_only = true;
        Ok(compare(&self.inputs.before, &self.inputs.after, &options)?.diff)
    }

    /// Reads `text` back, and runs the gate with it.
    fn check_that_it_passes(&self, text: &str) -> Result<()> {
        let options = self.options_with(Policy::from_toml(text)?);
        let report = compare(&self.inputs.before, &self.inputs.after, &options)?;
        let Some(violation) = report.gate.violations.first() else {
            return Ok(());
        };
        let mut cause = format!(
            "no policy is written, since the pair would still fail as {}",
            violation.rule
        );
        if let Some(detail) = &violation.detail {
            cause += &format!(": {detail}");
        }
        let error = Error::usage(
            cause,
            "compare the two without `policy` to see more, and mend that first",
        );
        match &violation.tensor {
            Some(tensor) => Err(error.of_tensor(tensor)),
            None => Err(error),
        }
    }
}
