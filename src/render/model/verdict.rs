//! The gate's verdict in words: PASS or FAIL, what it was judged by, and what would change it.

use super::failed::FailedTensors;
use super::numbers::Unit;
use super::renames::rename_flag;
use crate::policy::{Kind, Limit, MIN_REL_L2};
use crate::result::{RenamedBy, Report, StatedLimit, Verdict};
use crate::text::{escape, plural};

/// The flag's name, which is also its rule's.
const FROZEN: &str = "frozen";

/// What a verdict adds where no gate flags were given.
pub(super) const EQUALITY: &str = "the gate is equality";

/// What every report for people says of the gate.
pub struct VerdictView {
    pub passed: bool,
    /// "FAIL: 3 violations in 2 of 272 tensors".
    pub headline: String,
    /// What must be read with the headline: "the gate is equality".
    pub caveat: Option<&'static str>,
    /// The limits of a pass, or the way out of a failure.
    pub remarks: Vec<String>,
}

impl VerdictView {
    pub(super) fn new(report: &Report, failed: &FailedTensors) -> Self {
        let gate = &report.gate;
        let remarks = if gate.passed {
            limit_lines(gate)
        } else {
            let advice = [advice_beside_frozen(gate), advice_on_renames(report)];
            advice.into_iter().flatten().collect()
        };
        Self {
            passed: gate.passed,
            headline: headline(report, failed.count()),
            caveat: caveat(report),
            remarks,
        }
    }

    /// The headline with its caveat.
    pub fn sentence(&self) -> String {
        match self.caveat {
            Some(caveat) => format!("{}; {caveat}", self.headline),
            None => self.headline.clone(),
        }
    }
}

/// Whether the policy asked for anything but plain equality.
pub(super) fn is_gated(gate: &Verdict) -> bool {
    gate.custom
}

/// Under a limit, a backbone that went under a prefix buries any other violation.
fn advice_on_renames(report: &Report) -> Option<String> {
    let mut violations = report.gate.violations.iter();
    let fails_as_renamed = violations.any(|violation| violation.rule == Kind::Renamed.name());
    let flags: Vec<String> = report
        .diff
        .renames
        .iter()
        .filter(|rule| rule.by == RenamedBy::Rule)
        .map(rename_flag)
        .collect();
    if !is_gated(&report.gate) || !fails_as_renamed || flags.is_empty() {
        return None;
    }
    Some(format!("if the renames are meant, add {}", flags.join(" ")))
}

/// `failed` is the number of tensors that broke any rule.
fn headline(report: &Report, failed: usize) -> String {
    let total = plural(report.diff.tensors.len(), "tensor");
    let other_files = report.diff.other_files;
    let files = other_files.map(|count| plural(count, "other file"));
    if report.gate.passed {
        return if report.diff.structure_only {
            format!("PASS: the structure of {total} checked")
        } else if let Some(files) = files {
            format!("PASS: {total} and {files} checked")
        } else {
            format!("PASS: {total} checked")
        };
    }
    let count = plural(report.gate.violations.len(), "violation");
    let mut places = Vec::new();
    if failed > 0 {
        places.push(format!("{failed} of {total}"));
    }
    let differing = report.diff.differing_files.len();
    if differing > 0
        && let Some(files) = files
    {
        places.push(format!("{differing} of {files}"));
    }
    if places.is_empty() {
        return format!("FAIL: {count}");
    }
    format!("FAIL: {count} in {}", places.join(" and "))
}

fn caveat(report: &Report) -> Option<&'static str> {
    match (is_gated(&report.gate), report.diff.structure_only) {
        (true, false) if has_limit_on_estimates(report) => {
            Some("drift was judged by its estimate's bounds")
        }
        (true, false) => None,
        (true, true) => Some("no values were read"),
        (false, false) => Some(EQUALITY),
        (false, true) => Some("the gate is equality, and no values were read"),
    }
}

fn has_limit_on_estimates(report: &Report) -> bool {
    let is_on_drift =
        |limit: &StatedLimit| [Limit::MaxRelL2.name(), MIN_REL_L2].contains(&&*limit.rule);
    let has_fingerprint = report.diff.before.fingerprint || report.diff.after.fingerprint;
    has_fingerprint && report.gate.limits.iter().any(is_on_drift)
}

/// "limits for *.mlp.*: atol 0.001, max-rel-l2 5%", for the top level and for each rule.
pub(super) fn limit_lines(gate: &Verdict) -> Vec<String> {
    let mut lines = Vec::new();
    for same_scope in gate.limits.chunk_by(|a, b| a.patterns == b.patterns) {
        let limits: Vec<String> = same_scope.iter().map(stated).collect();
        let limits = limits.join(", ");
        let line = match &same_scope[0].patterns[..] {
            [] => format!("limits: {limits}"),
            patterns => format!("limits for {}: {limits}", patterns.join(", ")),
        };
        lines.push(escape(&line).into_owned());
    }
    lines
}

fn stated(limit: &StatedLimit) -> String {
    if limit.rule == Limit::Close.name() {
        return limit.rule.clone();
    }
    let value = Unit::of_rule(&limit.rule).exact(limit.limit);
    format!("{} {value}", limit.rule)
}

/// `--frozen` is easily read as "only these must not change", yet equality still holds for the rest.
pub(super) fn advice_beside_frozen(gate: &Verdict) -> Option<String> {
    let count_of = |rule: &str| {
        let violations = gate.violations.iter();
        violations
            .filter(|violation| violation.rule == rule)
            .count()
    };
    let freezes = gate.patterns.iter().any(|matched| matched.option == FROZEN);
    let changed = count_of(Kind::Changed.name());
    if !freezes || count_of(FROZEN) > 0 || changed == 0 {
        return None;
    }
    let others = plural(changed, "other tensor");
    // Without a pattern the allowance would lift the limits that other tensors have, too.
    let glob = if gate.limits.is_empty() { "" } else { ":GLOB" };
    Some(format!(
        "--frozen holds; to accept the changes in {others}, add --allow changed{glob}, \
         or a limit such as --max-rel-l2"
    ))
}
