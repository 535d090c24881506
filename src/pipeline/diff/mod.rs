//! Runs the stages of a comparison. The result is plain data.

mod options;
mod sides;
mod summary;

use foldhash::HashSet;

use super::gate;
use crate::result::{Diff, Input, PatternMatch, Report, Status, Summary};
pub use options::Options;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::names::sort_by_name;
use crate::pipeline::align::{self, Pairing};
use crate::pipeline::explain::{self};
use crate::pipeline::measure::{self as compare, Row};
use crate::pipeline::metadata::{self};
use crate::pipeline::rematch::rematch;
use crate::policy::{Names, Policy};

pub(crate) fn run(
    before: &Checkpoint,
    after: &Checkpoint,
    options: &Options,
) -> Result<(Diff, Vec<PatternMatch>)> {
    options.validate()?;
    let (policy, pass) = (&options.policy, options.pass());
    let mut notes = [&before.contents.notes[..], &after.contents.notes[..]].concat();
    notes.dedup();
    let [old, new] = sides::prepare(before, after, options, &mut notes)?;

    let (pairings, renames) = align::align(&old, &new, &policy.renames, !options.no_renames)?;
    notes.extend(
        renames
            .iter()
            .filter(|rule| rule.tensors == 0)
            .map(|rule| format!("--rename {} matches no name", rule.rule)),
    );
    policy.coverage(
        &pairings
            .iter()
            .map(|pairing| pairing.names())
            .collect::<Vec<_>>(),
    )?;
    let by_content = !options.no_renames && !options.structure_only;
    let (wanted, unread) = select(pairings, policy, by_content);
    let mut rows: Vec<Row> = wanted.into_iter().map(Row::new).collect();

    if options.structure_only {
        let pairs = rows
            .iter_mut()
            .filter(|row| row.diff.status == Status::NotCompared);
        pairs.for_each(|row| row.diff.reason = Some("only the structure was compared".into()));
    } else {
        compare::measure(&mut rows, policy, options.pictures, pass)?;
    }
    if by_content {
        rematch(&mut rows, policy, pass)?;
    }
    let all: Vec<Names> = rows
        .iter()
        .map(|row| row.diff.names())
        .chain(unread.iter().map(|pairing| pairing.names()))
        .collect();
    let (patterns, total) = (policy.coverage(&all)?, all.len());
    rows.retain(|row| policy.selects(row.diff.names()));
    sort_by_name(&mut rows, |row| &row.diff.name);

    explain::mark_twins(&mut rows, pass.threads)?;
    let (findings, skipped) =
        explain::findings(&rows, policy.cast.as_ref(), options.explain, pass)?;
    notes.extend(skipped);
    notes.extend(explain::hint(&rows).filter(|_| !options.explain));
    before.verify()?;
    after.verify()?;
    options
        .lora
        .iter()
        .try_for_each(|adapter| adapter.verify())?;

    let diff = Diff {
        before: Input::new(before),
        after: Input::new(after),
        structure_only: options.structure_only,
        summary: Summary::new(&rows, total - rows.len(), !options.structure_only),
        tensors: rows.into_iter().map(|row| row.diff).collect(),
        renames,
        metadata: metadata::changes(&before.contents, &after.contents),
        findings,
        notes,
    };
    Ok((diff, patterns))
}

/// Splits off the tensors that need not be read.
///
/// A leftover that is filtered out is still read if it could be a selected one under another
/// name, because filters go by either side's name.
fn select<'a>(
    pairings: Vec<Pairing<'a>>,
    policy: &Policy,
    by_content: bool,
) -> (Vec<Pairing<'a>>, Vec<Pairing<'a>>) {
    let (mut wanted, rest): (Vec<_>, Vec<_>) = pairings
        .into_iter()
        .partition(|pairing| policy.selects(pairing.names()));
    let place = |pairing: &Pairing<'a>, mirrored: bool| {
        pairing
            .leftover()
            .map(|tensor| (tensor.shape(), pairing.after.is_some() != mirrored))
    };
    let sought: HashSet<_> = wanted
        .iter()
        .filter(|_| by_content && !rest.is_empty())
        .filter_map(|pairing| place(pairing, true))
        .collect();
    let (twins, unread): (Vec<_>, Vec<_>) = rest
        .into_iter()
        .partition(|pairing| place(pairing, false).is_some_and(|key| sought.contains(&key)));
    wanted.extend(twins);
    (wanted, unread)
}

/// Compares two checkpoints, and judges the result by the options' policy.
///
/// Differences are no error: they are in the report, and [`Verdict::passed`] says whether they pass.
///
/// # Errors
/// If there can be no verdict: an input cannot be read or changes meanwhile, or the policy is
/// invalid or would check nothing.
pub fn compare(before: &Checkpoint, after: &Checkpoint, options: &Options) -> Result<Report> {
    let (diff, patterns) = run(before, after, options)?;
    let gate = gate::judge(&diff, &options.policy, patterns);
    Ok(Report {
        schema: crate::result::ReportSchema::V1,
        diff,
        gate,
    })
}
