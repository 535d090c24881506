//! The names and the events of a series, as its reports tell them.

use super::numbers;
use crate::names::{Family, fold};
use crate::result::{Curve, Series, Step};
use crate::text::{escape, plural, some_of};

/// A short name for each checkpoint, the first one too: its path without the parts that all share.
pub fn labels(series: &Series) -> Vec<String> {
    let sources: Vec<_> = [&series.first]
        .into_iter()
        .chain(series.steps.iter().map(|step| &step.source))
        .map(|source| numbers::shortened(source))
        .collect();
    let mut parts: Vec<Vec<&str>> = sources
        .iter()
        .map(|source| source.trim_end_matches('/').split('/').collect())
        .collect();
    let shared = |parts: &[Vec<&str>], pick: for<'a> fn(&[&'a str]) -> &'a str| {
        parts
            .iter()
            .all(|own| own.len() > 1 && pick(own) == pick(&parts[0]))
    };
    while shared(&parts, |own| own[0]) {
        parts.iter_mut().for_each(|own| _ = own.remove(0));
    }
    while shared(&parts, |own| own[own.len() - 1]) {
        parts.iter_mut().for_each(|own| _ = own.pop());
    }
    parts
        .iter()
        .map(|own| escape(&own.join("/")).into_owned())
        .collect()
}

/// The curves whose largest single step is largest, first.
pub fn ranked(curves: &[Curve]) -> Vec<(&Curve, f64)> {
    let mut ranked: Vec<_> = curves
        .iter()
        .map(|curve| {
            (
                curve,
                curve
                    .from_previous
                    .iter()
                    .flatten()
                    .copied()
                    .fold(0.0, f64::max),
            )
        })
        .collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// Sentences on the largest step, the first NaN, the first stall and changes of structure, each with its sign.
pub fn events(series: &Series, labels: &[String]) -> Vec<(char, String)> {
    let steps = || series.steps.iter().zip(&labels[1..]);
    let first = |sign, what: &str, names: fn(&Step) -> &Vec<String>| {
        let (step, label) = steps().find(|(step, _)| !names(step).is_empty())?;
        let families = fold(
            names(step)
                .iter()
                .enumerate()
                .map(|(at, name)| (at, &**name, ())),
        );
        let families: Vec<_> = families.iter().map(Family::pattern).collect();
        Some((
            sign,
            format!(
                "{label}: {} {what}: {}",
                plural(names(step).len(), "tensor"),
                some_of(&families, 3)
            ),
        ))
    };
    let mut drifts: Vec<_> = steps()
        .filter_map(|(step, label)| Some((step.from_previous.rel_l2?, label)))
        .collect();
    drifts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = match drifts[..] {
        [(most, label), (next, _), ..] if next > 0.0 && most > 1.5 * next => Some((
            '*',
            format!(
                "{label}: the largest step, {}, is {} times the next",
                numbers::percent(Some(most)),
                numbers::figure(most / next)
            ),
        )),
        _ => None,
    };
    [
        first('!', "got NaN or infinity", |step| &step.new_nonfinite),
        largest,
        first('=', "stopped moving", |step| &step.stalled),
    ]
    .into_iter()
    .flatten()
    .chain(
        steps()
            .filter(|(step, _)| is_restructured(step))
            .map(|(step, label)| {
                (
                    '±',
                    format!("{label}: {}", super::tally(&step.from_previous, false)),
                )
            }),
    )
    .collect()
}

/// Whether tensors came, went or changed their shape in this step, which its drift does not tell.
pub fn is_restructured(step: &Step) -> bool {
    let summary = &step.from_previous;
    summary.added + summary.removed + summary.reshaped + summary.not_compared > 0
}

/// The verdict, if the steps were gated.
pub fn headline(series: &Series, labels: &[String]) -> Option<String> {
    let passed = series
        .steps
        .iter()
        .map(|step| step.gate.as_ref().map(|gate| gate.passed))
        .collect::<Option<Vec<_>>>()?;
    let (failed, total) = (
        passed.iter().filter(|passed| !**passed).count(),
        plural(passed.len(), "step"),
    );
    Some(match passed.iter().position(|passed| !passed) {
        Some(first) => format!("FAIL: {failed} of {total}, first at {}", labels[first + 1]),
        None => format!("PASS: {total} checked"),
    })
}
