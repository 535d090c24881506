//! What a report says of one tensor besides its figures: the rules that it broke, and its findings.

use foldhash::HashMap;

use crate::names::literal;
use crate::render::model::{DiffView, chosen_axes, violation_text};
use crate::result::{Finding, TensorDiff, Violation};
use crate::text::{escape, some_of};

/// How many of the tensors that a map joined are named.
const MAX_MAP_SOURCES: usize = 4;

/// A report's violations and findings, by the name of the tensor.
pub(super) struct Facts<'a> {
    violations: HashMap<&'a str, Vec<&'a Violation>>,
    findings: HashMap<&'a str, Vec<&'a Finding>>,
}

impl<'a> Facts<'a> {
    pub fn of(view: &DiffView<'a>) -> Self {
        let mut violations = HashMap::<&str, Vec<&Violation>>::default();
        // Under plain equality every difference fails, so marking them would say nothing.
        if view.is_gated() {
            for violation in &view.report.gate.violations {
                if let Some(name) = &violation.tensor {
                    violations.entry(name).or_default().push(violation);
                }
            }
        }
        let mut findings = HashMap::<&str, Vec<&Finding>>::default();
        for finding in &view.report.diff.findings {
            for name in &finding.tensors {
                findings.entry(name).or_default().push(finding);
            }
        }
        Self {
            violations,
            findings,
        }
    }

    pub fn fails(&self, tensor: &TensorDiff) -> bool {
        self.violations.contains_key(tensor.name.as_str())
    }

    /// Each rule that it broke, with the limit and the value found.
    pub fn violations(&self, tensor: &TensorDiff) -> Vec<String> {
        let mut texts = Vec::new();
        for violation in self.violations_by(tensor) {
            let found = violation_text::of_tensor(violation, tensor);
            texts.push(format!("{}: {found}", escape(&violation.rule)));
        }
        texts
    }

    /// What the table can filter it by, besides its state.
    pub fn tags(&self, tensor: &TensorDiff) -> Vec<String> {
        let mut tags = Vec::new();
        if tensor.is_renamed() {
            tags.push("renamed".to_owned());
        }
        if tensor.is_retyped() {
            tags.push("retyped".to_owned());
        }
        if !tensor.mapped_from.is_empty() {
            tags.push("mapped".to_owned());
        }
        for finding in self.findings_about(tensor) {
            let id = escape(&finding.id).into_owned();
            if !tags.contains(&id) {
                tags.push(id);
            }
        }
        tags
    }

    /// Where its values came from, how they were lined up, and why they were not compared.
    pub fn notes(&self, tensor: &TensorDiff) -> Vec<String> {
        let mut notes = Vec::new();
        if !tensor.mapped_from.is_empty() {
            let sources: Vec<String> = tensor
                .mapped_from
                .iter()
                .map(|name| literal(name))
                .collect();
            notes.push(format!(
                "mapped from {}",
                some_of(&sources, MAX_MAP_SOURCES)
            ));
        }
        for finding in self.findings_about(tensor) {
            if let Some(source) = moved_from(finding, tensor) {
                notes.push(format!("holds what was {} in BEFORE", literal(source)));
            }
        }
        if let Some(axes) = chosen_axes(tensor) {
            notes.push(format!("permuted by {axes}"));
        }
        if let Some(reason) = &tensor.reason {
            notes.push(escape(reason).into_owned());
        }
        notes
    }

    fn violations_by(&self, tensor: &TensorDiff) -> &[&'a Violation] {
        let violations = self.violations.get(tensor.name.as_str());
        violations.map_or(&[], Vec::as_slice)
    }

    fn findings_about(&self, tensor: &TensorDiff) -> &[&'a Finding] {
        let findings = self.findings.get(tensor.name.as_str());
        findings.map_or(&[], Vec::as_slice)
    }
}

fn moved_from<'a>(finding: &'a Finding, tensor: &TensorDiff) -> Option<&'a str> {
    if finding.id != "moved" {
        return None;
    }
    finding.detail.get("from")?.get(&tensor.name)?.as_str()
}
