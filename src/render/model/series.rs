//! The view of a training run: its steps, its families by drift, and what happened when.

use super::drift::NONFINITE;
use super::families::fold_names;
use super::inputs::shorten_hub_paths;
use super::numbers;
use super::sign::Sign;
use super::sparkline::Level;
use super::step_labels::StepLabels;
use super::tally::Tally;
use super::verdict::{EQUALITY, advice_beside_frozen, is_gated, limit_lines};
use super::violations::{ViolationRow, violation_rows};
use crate::names::Family;
use crate::render::style::Style;
use crate::result::{Curve, Series, Step, Summary};
use crate::text::{escape, plural, some_of};

/// The largest step is an event if it is more than this many times the next.
const SPIKE_RATIO: f64 = 1.5;
/// How many families an event names.
const MAX_EVENT_FAMILIES: usize = 3;

/// A series, as people read it.
pub struct SeriesView<'a> {
    pub series: &'a Series,
    /// The folder that holds all the checkpoints; empty if their paths share none.
    pub folder: String,
    /// The first checkpoint's short name.
    pub first_label: String,
    pub steps: Vec<StepRow<'a>>,
    /// Those whose largest single step is largest come first, and the background last.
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
    /// Whether any tensor of this checkpoint has diverged.
    pub is_broken: bool,
    /// The same, of the previous checkpoint.
    was_broken: bool,
}

pub struct FamilyCurve<'a> {
    pub curve: &'a Curve,
    /// The largest drift from one checkpoint to the next.
    largest_step: f64,
    /// Whether it starts near zero and did not lead the run's largest step.
    pub is_background: bool,
}

/// A sentence on something that happened at one step.
pub struct Event {
    pub sign: Sign,
    pub text: String,
}

impl<'a> SeriesView<'a> {
    pub fn new(series: &'a Series, style: &Style) -> Self {
        let labels = StepLabels::of(series);
        let steps = step_rows(&series.steps, labels.steps);
        let violations = match &series.failure {
            Some(report) => {
                let all: Vec<_> = report.gate.violations.iter().collect();
                violation_rows(&all, &report.diff, style.detail())
            }
            None => Vec::new(),
        };
        Self {
            series,
            folder: labels.folder,
            first_label: labels.first,
            families: ranked(&series.families, &steps),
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

    /// The short name of the first checkpoint that fails.
    pub fn first_failure(&self) -> Option<&str> {
        let row = self.steps.iter().find(|row| row.failed())?;
        Some(&row.label)
    }

    /// Whether no step fails, as none does if they were not gated.
    pub fn passed(&self) -> bool {
        self.series.first_failure.is_none()
    }

    /// How far a family is from the first checkpoint in the last.
    pub fn total_drift(&self, family: &FamilyCurve) -> String {
        let drift = family.curve.from_first.last().copied().flatten();
        let Some(last) = self.steps.last() else {
            return numbers::percent(None);
        };
        match drift {
            None if family.curve.starts_near_zero && !last.is_broken => "from 0".into(),
            None if last.is_broken => NONFINITE.into(),
            _ => numbers::drift(drift, last.step.from_first.estimate.as_ref()),
        }
    }

    /// A family's level at each step. All share one scale, but those that start near zero: their drift
    /// would dwarf any other, so each has its own.
    pub fn levels(&self, family: &FamilyCurve) -> Vec<Level> {
        let mut scale = family.largest_step;
        if !family.curve.starts_near_zero {
            let sharing = self
                .families
                .iter()
                .filter(|other| !other.curve.starts_near_zero);
            scale = sharing.map(|other| other.largest_step).fold(0.0, f64::max);
        }
        let drifts = family.curve.from_previous.iter();
        drifts
            .zip(&self.steps)
            .map(|(&drift, row)| match drift {
                Some(0.0) => Level::Unchanged,
                Some(drift) => Level::moved(drift, scale),
                None if row.touches_break() => Level::Nonfinite,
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
        } else if self.is_broken || !self.step.new_nonfinite.is_empty() {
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

    /// Whether this checkpoint or the previous one is broken.
    pub fn touches_break(&self) -> bool {
        self.is_broken || self.was_broken
    }

    pub fn drift_from_previous(&self) -> String {
        if self.touches_break() {
            return drift_of_finite_values(&self.step.from_previous);
        }
        numbers::overall_drift(&self.step.from_previous)
    }

    pub fn drift_from_first(&self) -> String {
        if self.is_broken {
            return drift_of_finite_values(&self.step.from_first);
        }
        numbers::overall_drift(&self.step.from_first)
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

/// With a mark. It would be 0 where no finite value is left, or only those that are frozen.
fn drift_of_finite_values(summary: &Summary) -> String {
    match summary.drift() {
        None | Some(0.0) => NONFINITE.into(),
        Some(_) => format!("{} !", numbers::overall_drift(summary)),
    }
}

fn step_rows(steps: &[Step], labels: Vec<String>) -> Vec<StepRow<'_>> {
    let mut rows = Vec::new();
    let mut was_broken = false;
    for (step, label) in steps.iter().zip(labels) {
        let is_broken = step.diverged > 0;
        rows.push(StepRow {
            step,
            label,
            is_broken,
            was_broken,
        });
        was_broken = is_broken;
    }
    rows
}

fn ranked<'a>(curves: &'a [Curve], steps: &[StepRow]) -> Vec<FamilyCurve<'a>> {
    let size = |row: &StepRow| row.drift().unwrap_or(0.0);
    let largest = steps.iter().max_by(|a, b| size(a).total_cmp(&size(b)));
    let leader = largest.and_then(|row| row.step.top_family.as_ref());
    let mut families = Vec::new();
    for curve in curves {
        let drifts = curve.from_previous.iter().flatten().copied();
        families.push(FamilyCurve {
            curve,
            largest_step: drifts.fold(0.0, f64::max),
            is_background: curve.starts_near_zero && leader != Some(&curve.name),
        });
    }
    families.sort_by(|a, b| {
        let growing_last = a.is_background.cmp(&b.is_background);
        growing_last.then(b.largest_step.total_cmp(&a.largest_step))
    });
    families
}

/// Each break by NaN, a spike, the first stall, and every change of structure.
fn events(steps: &[StepRow]) -> Vec<Event> {
    let mut events = Vec::new();
    for row in steps
        .iter()
        .filter(|row| !row.step.new_nonfinite.is_empty())
    {
        // NaN spreads from step to step, which is no news.
        if events.is_empty() || !row.was_broken {
            events.push(Event {
                sign: Sign::Alarm,
                text: about_tensors(row, &row.step.new_nonfinite, "got NaN or infinity"),
            });
        }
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
        text: format!("{label}: the largest step, {drift}, is {ratio} times the next largest"),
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
