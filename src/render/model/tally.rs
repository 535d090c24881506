//! A comparison in one line: "3 changed, 269 unchanged · overall drift 1.20% · max |Δ| 0.154".

use std::fmt;

use super::numbers;
use crate::result::{Estimate, Summary};

/// The counts that are not zero, and the overall figures.
pub struct Tally {
    pub counts: String,
    /// `None` if no float moved.
    pub figures: Option<String>,
}

impl Tally {
    /// For a comparison that read the values.
    pub(super) fn of_values(summary: &Summary) -> Self {
        let mut counts = vec![
            format!("{} changed", summary.changed),
            format!("{} unchanged", summary.unchanged),
        ];
        push_nonzero(&mut counts, summary.not_compared, "not compared");
        Self::finish(counts, summary)
    }

    /// For a comparison that read headers alone.
    pub(super) fn of_structure(summary: &Summary) -> Self {
        let mut counts = Vec::new();
        push_nonzero(&mut counts, summary.changed, "changed");
        push_nonzero(&mut counts, summary.unchanged, "unchanged");
        let same_shape = summary.not_compared;
        counts.push(format!("{same_shape} same shape (values not read)"));
        Self::finish(counts, summary)
    }

    fn finish(mut counts: Vec<String>, summary: &Summary) -> Self {
        push_nonzero(&mut counts, summary.added, "added");
        push_nonzero(&mut counts, summary.removed, "removed");
        push_nonzero(&mut counts, summary.reshaped, "reshaped");
        push_nonzero(&mut counts, summary.retyped, "retyped");
        push_nonzero(&mut counts, summary.renamed, "renamed");
        push_nonzero(&mut counts, summary.nonfinite, "with NaN or infinity");
        push_nonzero(&mut counts, summary.ignored, "ignored");
        Self {
            counts: counts.join(", "),
            figures: overall_figures(summary),
        }
    }
}

fn push_nonzero(counts: &mut Vec<String>, count: usize, what: &str) {
    if count > 0 {
        counts.push(format!("{count} {what}"));
    }
}

fn overall_figures(summary: &Summary) -> Option<String> {
    let has_moved = match &summary.estimate {
        Some(estimate) => estimate.differs,
        None => summary.max_abs != Some(0.0),
    };
    if summary.changed == 0 || !has_moved {
        return None;
    }
    if let Some(model) = &summary.model {
        let figures = figures(model.rel_l2, model.max_abs, model.estimate.as_ref());
        return Some(format!("drift {figures}, without the trainer's state"));
    }
    let figures = figures(summary.rel_l2, summary.max_abs, summary.estimate.as_ref());
    Some(format!("overall drift {figures}"))
}

fn figures(rel_l2: Option<f64>, max_abs: Option<f64>, estimate: Option<&Estimate>) -> String {
    if let Some(estimate) = estimate {
        return numbers::drift(estimate.rel_l2, Some(estimate));
    }
    let drift = numbers::percent(rel_l2);
    let max_abs = numbers::figure(max_abs);
    format!("{drift} · max |Δ| {max_abs}")
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.figures {
            Some(figures) => write!(f, "{} · {figures}", self.counts),
            None => f.write_str(&self.counts),
        }
    }
}
