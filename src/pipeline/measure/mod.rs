//! Reads every element of every row, and fills in its figures.

mod pass;
mod row;

pub(crate) use pass::Pass;
pub use pass::Progress;
use pass::{Job, Sums};
pub(crate) use row::{Aligned, Row};

use crate::checkpoint::{Content, Tensor};
use crate::error::Result;
use crate::kernel::Grid;
use crate::pipeline::align::Pairing;
use crate::policy::Policy;
use crate::result::{ComparedAs, Delta, Profile, Stats, Status, finite};

/// What a job finds out about its row.
enum Aim {
    /// The figures of a pair, compared in this shape.
    Pair(Vec<u64>),
    /// Whether two runs of undecodable bytes are equal.
    Bytes,
    Before,
    After,
}

/// Measures `rows`. With `profiles`, each pair also gets a histogram and a map of its differences.
pub(crate) fn measure<'a>(
    rows: &mut [Row<'a>],
    policy: &Policy,
    profiles: bool,
    pass: Pass,
) -> Result<()> {
    measure_once(rows, policy, profiles, pass)?;
    // Swapped axes with the same values in other places may be a plain reshape.
    let doubtful = |row: &Row| {
        let same = row
            .side(false)
            .zip(row.side(true))
            .is_some_and(|(old, new)| old.1.signature() == new.1.signature());
        same && row.diff.compared_as == Some(ComparedAs::Transposed) && row.diff.moved()
    };
    let places: Vec<usize> = (0..rows.len()).filter(|&at| doubtful(&rows[at])).collect();
    let as_flat = |row: &Row<'a>| Row {
        flat: true,
        ..Row::new(Pairing {
            before: row.before,
            after: row.after,
            renamed_by: row.diff.renamed_by,
        })
    };
    let mut retried: Vec<Row> = places.iter().map(|&at| as_flat(&rows[at])).collect();
    measure_once(&mut retried, policy, false, pass)?;
    places
        .into_iter()
        .zip(retried)
        .filter(|(_, row)| !row.diff.moved())
        .for_each(|(at, row)| rows[at] = row);
    Ok(())
}

fn measure_once(rows: &mut [Row], policy: &Policy, profiles: bool, pass: Pass) -> Result<()> {
    // In the order of the files, so that a disk or a server is read from front to back.
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&at| {
        (
            rows[at].after.is_none(),
            rows[at]
                .after
                .or(rows[at].before)
                .map(|tensor| tensor.position),
        )
    });
    let (mut jobs, mut aims) = (
        Vec::with_capacity(rows.len()),
        Vec::with_capacity(rows.len()),
    );
    for at in order {
        plan(&mut rows[at], policy, profiles, &mut |aim, job| {
            aims.push((at, aim));
            jobs.push(job);
        });
    }
    pass.run(&jobs, |job, sums| {
        let (at, aim) = &aims[job];
        record(&mut rows[*at], aim, &jobs[job], &sums);
    })
}

fn plan(row: &mut Row, policy: &Policy, profiles: bool, add: &mut dyn FnMut(Aim, Job)) {
    if let Some((old, new)) = row.before.zip(row.after) {
        if let (Content::Bytes(before), Content::Bytes(after)) = (&old.content, &new.content)
            && (old.dtype(), old.shape()) == (new.dtype(), new.shape())
        {
            return match old.descriptor.bytes() == new.descriptor.bytes() {
                true => add(
                    Aim::Bytes,
                    Job::new(after.clone(), Some(before.clone()), new.descriptor.bytes()),
                ),
                false => row.diff.status = Status::Changed,
            };
        }
        match row.aligned(policy.cast.as_ref()) {
            Ok(Aligned {
                before,
                after,
                shape,
                compared_as,
                unmerged,
            }) => {
                let tolerance = policy.checks(row.diff.names()).limits.tolerance();
                let (count, grid) = (
                    shape.iter().product(),
                    profiles.then(|| Box::new(Grid::of(&shape))),
                );
                add(
                    Aim::Pair(shape),
                    Job {
                        tolerance,
                        unmerged,
                        grid,
                        ..Job::new(after, Some(before), count)
                    },
                );
                row.diff.compared_as = compared_as;
                if compared_as != Some(ComparedAs::Overlap) {
                    return;
                }
            }
            Err(reason) => row.diff.reason = Some(reason),
        }
    }
    let whole = |tensor: Option<&Tensor>| {
        Some(Job::new(
            tensor?.values()?.clone(),
            None,
            tensor?.descriptor.elements(),
        ))
    };
    for (aim, job) in [
        (Aim::Before, whole(row.before)),
        (Aim::After, whole(row.after)),
    ] {
        if let Some(job) = job {
            add(aim, job);
        }
    }
}

fn record(
    row: &mut Row,
    aim: &Aim,
    job: &Job,
    Sums {
        moments,
        applied,
        bins,
        cells,
    }: &Sums,
) {
    let diff = &mut row.diff;
    if matches!(aim, Aim::Pair(_) | Aim::Bytes) && diff.status == Status::NotCompared {
        diff.status = if moments.difference.changed > 0 {
            Status::Changed
        } else {
            Status::Unchanged
        };
    }
    let (before, after) = match aim {
        Aim::Bytes => return,
        Aim::Before => (Some(&moments.after), None),
        Aim::After => (None, Some(&moments.after)),
        Aim::Pair(shape) => {
            let applied = job
                .unmerged
                .as_ref()
                .and_then(|_| finite(applied[0] / applied[1]));
            diff.delta = Some(Delta {
                applied,
                ..Delta::new(moments, shape, job.tolerance.is_some())
            });
            row.squares = [
                moments.difference.squares,
                moments.difference.before_squares,
            ];
            diff.profile = job
                .grid
                .as_deref()
                .filter(|_| moments.difference.changed > 0)
                .map(|&grid| {
                    // Chunks whose bytes are equal are not tallied, so the equal values are those tallied but not changed.
                    Box::new(Profile::new(
                        grid,
                        bins,
                        cells,
                        bins.iter()
                            .sum::<u64>()
                            .saturating_sub(moments.difference.changed),
                    ))
                });
            (Some(&moments.before), Some(&moments.after))
        }
    };
    if let Some((side, moments)) = diff.before.as_mut().zip(before) {
        side.stats = Some(Stats::new(moments));
    }
    if let Some((side, moments)) = diff.after.as_mut().zip(after) {
        // The statistics of a shared part are replaced by those of the whole tensor.
        if let Some((delta, shared)) = diff.delta.as_mut().zip(side.stats.as_ref()) {
            delta.nonfinite_added = (moments.nan + moments.inf).saturating_sub(shared.nonfinite());
        }
        side.stats = Some(Stats::new(moments));
        row.first_nonfinite = moments.first_nonfinite;
    }
}
