//! The view of a training run: its steps, its families by drift, and what happened when.

use super::families::fold_names;
use super::inputs::shorten_hub_paths;
use super::numbers;
use super::sign::Sign;
use super::sparkline::Level;
use super::tally::Tally;
use super::verdict::{EQUALITY, advice_beside_frozen, is_gated, limit_lines};
use super::violations::{ViolationRow, violation_rows};
use crate::names::Family;
use crate::render::style::Style;
use crate::result::{Curve, Series, Step};
use crate::text::{escape, plural, some_of};

/// The largest step is an event if it is more than this many times the next.
const SPIKE_RATIO: f64 = 1.5;
/// How many families an event names.
const MAX_EVENT_FAMILIES: usize = 3;

/// A series, as people read it.
pub struct SeriesView<'a> {
    pub series: &'a Series,
    /// The first checkpoint's short name.
    pub first_label: String,
    pub steps: Vec<StepRow<'a>>,
    /// Those whose largest single step is largest come first.
    pub families: Vec<FamilyCurve<'a>>,
    pub events: Vec<Event>,
    /// Those of the first step that fails.
    pub violations: Vec<ViolationRow>,
    /// The verdict, if the steps were gated.
    pub headline: Option<String>,
    /// The limits of a pass, or the way out of the first failure.
    pub remarks: Vec<String>,
}

pub struct StepRow<'a> {
    pub step: &'a Step,
    /// The checkpoint's short name.
    pub label: String,
}

pub struct FamilyCurve<'a> {
    pub curve: &'a Curve,
    /// The largest drift from one checkpoint to the next.
    largest_step: f64,
}

/// A sentence on something that happened at one step.
pub struct Event {
    pub sign: Sign,
    pub text: String,
}

impl<'a> SeriesView<'a> {
    pub fn new(series: &'a Series, style: &Style) -> Self {
        let mut labels = labels(series);
        let first_label = labels.remove(0);
        let steps: Vec<StepRow> = series
            .steps
            .iter()
            .zip(labels)
            .map(|(step, label)| StepRow { step, label })
            .collect();
        let violations = match &series.failure {
            Some(report) => {
                let all: Vec<_> = report.gate.violations.iter().collect();
                violation_rows(&all, &report.diff, style.detail())
            }
            None => Vec::new(),
        };
        Self {
            series,
            first_label,
            families: ranked(&series.families),
            events: events(&steps),
            violations,
            headline: headline(&steps),
            remarks: remarks(series),
            steps,
        }
    }

    /// For a report that has one list for both.
    pub fn remarks_and_notes(&self) -> impl Iterator<Item = String> {
        let notes = self.series.notes.iter();
        let notes = notes.map(|note| escape(&shorten_hub_paths(note)).into_owned());
        self.remarks.iter().cloned().chain(notes)
    }

    /// Whether no step fails, as none does if they were not gated.
    pub fn passed(&self) -> bool {
        self.series.first_failure.is_none()
    }

    /// How far a family is from the first checkpoint in the last.
    pub fn total_drift(&self, family: &FamilyCurve) -> String {
        let drift = family.curve.from_first.last().copied().flatten();
        let last = self.series.steps.last();
        let estimate = last.and_then(|step| step.from_first.estimate.as_ref());
        numbers::drift(drift, estimate)
    }

    /// A family's level at each step, on one scale for all families.
    pub fn levels(&self, family: &FamilyCurve) -> Vec<Level> {
        let scale = self.families[0].largest_step;
        let drifts = family.curve.from_previous.iter();
        drifts
            .zip(&self.series.steps)
            .map(|(&drift, step)| match drift {
                Some(0.0) => Level::Unchanged,
                Some(drift) => Level::moved(drift, scale),
                None if step.from_previous.nonfinite > 0 => Level::Nonfinite,
                None => Level::Unknown,
            })
            .collect()
    }
}

impl StepRow<'_> {
    /// The gravest thing that is true of the step.
    pub fn sign(&self) -> Sign {
        if self.failed() {
            Sign::Violation
        } else if !self.step.new_nonfinite.is_empty() {
            Sign::Alarm
        } else if self.is_restructured() {
            Sign::Restructured
        } else if self.step.from_previous.changed == 0 {
            Sign::Unchanged
        } else {
            Sign::Changed
        }
    }

    /// The relative L2 distance from the previous checkpoint.
    pub fn drift(&self) -> Option<f64> {
        self.step.from_previous.drift()
    }

    fn failed(&self) -> bool {
        self.step.gate.as_ref().is_some_and(|gate| !gate.passed)
    }

    /// Whether tensors came, went or changed their shape, which the step's drift does not tell.
    fn is_restructured(&self) -> bool {
        let summary = &self.step.from_previous;
        summary.added + summary.removed + summary.reshaped + summary.not_compared > 0
    }
}

/// A short name for each checkpoint, the first one too: its path without the parts that all share.
fn labels(series: &Series) -> Vec<String> {
    let mut sources = vec![shorten_hub_paths(&series.first)];
    for step in &series.steps {
        sources.push(shorten_hub_paths(&step.source));
    }
    let mut paths: Vec<Vec<&str>> = sources
        .iter()
        .map(|source| source.trim_end_matches('/').split('/').collect())
        .collect();

    while all_share(&paths, |path| path[0]) {
        for path in &mut paths {
            path.remove(0);
        }
    }
    while all_share(&paths, |path| path[path.len() - 1]) {
        for path in &mut paths {
            path.pop();
        }
    }
    paths
        .iter()
        .map(|path| escape(&path.join("/")).into_owned())
        .collect()
}

/// Whether the paths all have the same `segment`, and would each have another left without it.
fn all_share<'a>(paths: &[Vec<&'a str>], segment: fn(&[&'a str]) -> &'a str) -> bool {
    let shared = segment(&paths[0]);
    paths
        .iter()
        .all(|path| path.len() > 1 && segment(path) == shared)
}

fn ranked(curves: &[Curve]) -> Vec<FamilyCurve<'_>> {
    let mut families = Vec::new();
    for curve in curves {
        let drifts = curve.from_previous.iter().flatten().copied();
        families.push(FamilyCurve {
            curve,
            largest_step: drifts.fold(0.0, f64::max),
        });
    }
    families.sort_by(|a, b| b.largest_step.total_cmp(&a.largest_step));
    families
}

/// The first NaN, a spike, the first stall, and every change of structure.
fn events(steps: &[StepRow]) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(row) = steps.iter().find(|row| !row.step.new_nonfinite.is_empty()) {
        events.push(Event {
            sign: Sign::Alarm,
            text: about_tensors(row, &row.step.new_nonfinite, "got NaN or infinity"),
        });
    }
    if let Some(spike) = spike(steps) {
        events.push(spike);
    }
    if let Some(row) = steps.iter().find(|row| !row.step.stalled.is_empty()) {
        events.push(Event {
            sign: Sign::Unchanged,
            text: about_tensors(row, &row.step.stalled, "stopped moving"),
        });
    }
    for row in steps.iter().filter(|row| row.is_restructured()) {
        let tally = Tally::of_values(&row.step.from_previous);
        events.push(Event {
            sign: Sign::Restructured,
            text: format!("{}: {tally}", row.label),
        });
    }
    events
}

/// "step-3: 2 tensors stopped moving: h.[0-1].weight".
fn about_tensors(row: &StepRow, names: &[String], what_happened: &str) -> String {
    let families = fold_names(names.iter().map(String::as_str));
    let patterns: Vec<String> = families.iter().map(Family::pattern).collect();
    let tensors = plural(names.len(), "tensor");
    let some = some_of(&patterns, MAX_EVENT_FAMILIES);
    format!("{}: {tensors} {what_happened}: {some}", row.label)
}

/// The largest step, if it stands out from all the others.
fn spike(steps: &[StepRow]) -> Option<Event> {
    let mut drifts: Vec<f64> = steps.iter().filter_map(StepRow::drift).collect();
    drifts.sort_by(|a, b| b.total_cmp(a));
    let [largest, next, ..] = drifts[..] else {
        return None;
    };
    let stands_out = next > 0.0 && largest > SPIKE_RATIO * next;
    if !stands_out {
        return None;
    }
    let row = steps.iter().find(|row| row.drift() == Some(largest))?;
    let label = &row.label;
    let drift = numbers::overall_drift(&row.step.from_previous);
    let ratio = numbers::figure(largest / next);
    Some(Event {
        sign: Sign::Finding,
        text: format!("{label}: the largest step, {drift}, is {ratio} times the next"),
    })
}

fn headline(steps: &[StepRow]) -> Option<String> {
    if steps.iter().any(|row| row.step.gate.is_none()) {
        return None;
    }
    let total = plural(steps.len(), "step");
    let failed: Vec<&StepRow> = steps.iter().filter(|row| row.failed()).collect();
    let mut headline = match failed.first() {
        Some(first) => format!(
            "FAIL: {} of {total}, first at {}",
            failed.len(),
            first.label
        ),
        None => format!("PASS: {total} checked"),
    };
    // A policy file may choose tensors, and ask for nothing else.
    if !steps
        .iter()
        .filter_map(|row| row.step.gate.as_ref())
        .any(is_gated)
    {
        headline += &format!("; {EQUALITY}");
    }
    Some(headline)
}

fn remarks(series: &Series) -> Vec<String> {
    let mut gates = series.steps.iter().filter_map(|step| step.gate.as_ref());
    if let Some(failed) = gates.clone().find(|gate| !gate.passed) {
        return advice_beside_frozen(failed).into_iter().collect();
    }
    // One policy holds for every step.
    gates.next().map(limit_lines).unwrap_or_default()
}
