//! Drift along a run of checkpoints.

mod curves;

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use curves::{Curves, pooled};

use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::{Error, Result};
use crate::names::{Parts, natural};
use crate::pipeline::diff::Options;
use crate::pipeline::diff::compare;
use crate::result::{Report, Side, Status, TensorDiff};
use crate::result::{Series, Step};
use crate::text::{escape, some_of};

/// How to follow a run.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SeriesOptions {
    /// How each pair is compared. Steps are gated only if the policy asks for more than equality.
    pub common: Options,
    /// How each checkpoint is opened.
    pub open: OpenOptions,
    /// Gate each step against the first checkpoint, not the previous one.
    pub against_first: bool,
}

/// The `checkpoint-N` folders of a trainer's output, in natural order.
fn checkpoints_in(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let entries = folder
        .read_dir()
        .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
        .map_err(|error| Error::from(error).in_file(folder.display()))?;
    let step = |path: &Path| {
        path.file_name()?
            .to_str()?
            .strip_prefix("checkpoint-")?
            .parse::<u64>()
            .ok()
    };
    let mut paths: Vec<_> = entries
        .iter()
        .map(|entry| entry.path())
        .filter(|path| step(path).is_some())
        .collect();
    paths.sort_by_key(|path| step(path));
    let names = entries
        .iter()
        .filter(|entry| step(&entry.path()).is_none())
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut others: Vec<_> = names
        .filter(|name| name.starts_with("checkpoint-"))
        .collect();
    others.sort();
    warnings.extend((!others.is_empty()).then(|| {
        format!(
            "passed over, having no step number: {}",
            escape(&some_of(&others, 5))
        )
    }));
    Ok(paths)
}

/// Compares each of `sources` with the first and with the previous one. A single source is a
/// trainer's output folder. No more than three checkpoints are open at a time.
///
/// # Errors
/// If there are fewer than two checkpoints, or one of the comparisons has no verdict.
pub fn series(sources: &[impl AsRef<Path>], options: &SeriesOptions) -> Result<Series> {
    let mut warnings = Vec::new();
    let sources = match sources {
        [folder] if folder.as_ref().is_dir() => checkpoints_in(folder.as_ref(), &mut warnings)?,
        _ => sources
            .iter()
            .map(|source| source.as_ref().to_owned())
            .collect(),
    };
    let Some((first, rest @ [_, ..])) = sources.split_first() else {
        let advice = "give them in order, or give one folder that holds checkpoint-N folders";
        return Err(Error::usage(
            "a series needs two checkpoints or more",
            advice,
        ));
    };
    let first = Checkpoint::open_with(first, &options.open)?;
    let (mut families, mut layers, mut steps, mut failure) = (
        Curves::default(),
        Curves::default(),
        Vec::<Step>::new(),
        None,
    );
    let (mut previous, mut moving) = (None, HashSet::default());
    for (step, source) in rest.iter().enumerate() {
        let current = Checkpoint::open_with(source, &options.open)?;
        let (mut summaries, mut gate) = (Vec::new(), None);
        let mut take = |which: usize, report: &Report| {
            families.set(
                which,
                step,
                rest.len(),
                pooled(&report.diff, |name| Some(Parts::of(name).starred())),
            );
            layers.set(
                which,
                step,
                rest.len(),
                pooled(&report.diff, |name| Parts::of(name).layer()),
            );
            summaries.push(report.diff.summary.clone());
            if options.common.policy.is_custom() && options.against_first == (which == 0) {
                gate = Some(report.gate.clone());
                warnings.extend(report.gate.warnings.iter().filter(|_| step == 0).cloned());
                if !report.gate.passed {
                    failure.get_or_insert_with(|| Box::new(violators(report)));
                }
            }
        };
        let mut report = compare(&first, &current, &options.common)?;
        take(0, &report);
        if let Some(previous) = &previous {
            drop(report);
            report = compare(previous, &current, &options.common)?;
        }
        take(1, &report);

        let named = |keep: &dyn Fn(&TensorDiff) -> bool| {
            report
                .diff
                .tensors
                .iter()
                .filter(|tensor| keep(tensor))
                .map(|tensor| tensor.name.clone())
                .collect::<Vec<_>>()
        };
        let nonfinite = |side: &Option<Side>| {
            side.as_ref()
                .and_then(|side| side.stats.as_ref())
                .map_or((0, 0), |stats| (stats.nan, stats.inf))
        };
        steps.push(Step {
            source: current.source().to_owned(),
            from_previous: summaries.remove(1),
            from_first: summaries.remove(0),
            top_family: families.top(step),
            new_nonfinite: named(&|tensor| {
                let (old, new) = (nonfinite(&tensor.before), nonfinite(&tensor.after));
                new.0 > old.0 || new.1 > old.1
            }),
            stalled: named(&|tensor| {
                tensor.status == Status::Unchanged
                    && moving.contains(&tensor.name)
                    && nonfinite(&tensor.after).0 == 0
            }),
            gate,
        });
        moving = named(&|tensor| tensor.moved()).into_iter().collect();
        previous = Some(current);
    }

    let names: Vec<&str> = [first.source()]
        .into_iter()
        .chain(steps.iter().map(|step| &*step.source))
        .collect();
    if let Some(pair) = names
        .windows(2)
        .find(|pair| natural(pair[0], pair[1]).is_gt())
    {
        let [earlier, later] = [pair[0], pair[1]].map(escape);
        warnings.push(format!(
            "the checkpoints are not in natural order: {earlier} comes before {later}"
        ));
    }
    let earliest = |happened: fn(&Step) -> bool| {
        steps
            .iter()
            .find(|step| happened(step))
            .map(|step| step.source.clone())
    };
    Ok(Series {
        schema: crate::result::SeriesSchema::V1,
        first: first.source().to_owned(),
        first_failure: earliest(|step| step.gate.as_ref().is_some_and(|gate| !gate.passed)),
        first_nonfinite: earliest(|step| !step.new_nonfinite.is_empty()),
        first_stalled: earliest(|step| !step.stalled.is_empty()),
        families: families.finish(),
        layers: layers.finish(),
        steps,
        warnings,
        failure,
    })
}

/// A report with only the tensors that failed.
fn violators(report: &Report) -> Report {
    let failed: HashSet<_> = report
        .gate
        .violations
        .iter()
        .filter_map(|violation| violation.tensor.as_ref())
        .collect();
    let mut kept = report.clone();
    kept.diff
        .tensors
        .retain(|tensor| failed.contains(&tensor.name));
    kept.diff.tensors.shrink_to_fit();
    kept
}
