//! Violations, grouped by rule and family, with the limit and the worst value found.

use foldhash::HashMap;

use super::families::{Likeness, fold_if_brief, member_label};
use super::violation_text;
use crate::names::{Family, FoldItem, literal};
use crate::render::style::Detail;
use crate::result::{Diff, TensorDiff, Violation};
use crate::text::{escape, plural};

/// The rule that a file breaks by differing under `--whole`.
const FILE_RULE: &str = "file";
/// How many such files a brief report names. One missing folder may hold thousands.
const BRIEF_FILES: usize = 20;

/// One rule, broken by a file or by a family of tensors.
pub struct ViolationRow {
    pub rule: String,
    /// The family; `None` for a file's violation.
    pub family: Option<String>,
    pub text: String,
    /// How many violations it stands for.
    pub violations: usize,
}

impl ViolationRow {
    /// What stands in a table's column of names, which a file's violation leaves blank.
    pub fn name_cell(&self) -> &str {
        self.family.as_deref().unwrap_or_default()
    }
}

/// The files' violations, and then the tensors' by rule. Each has a row, or is counted in one.
pub(super) fn violation_rows(
    violations: &[&Violation],
    diff: &Diff,
    detail: Detail,
) -> Vec<ViolationRow> {
    if violations.is_empty() {
        return Vec::new();
    }
    let tensors: HashMap<&str, &TensorDiff> = diff
        .tensors
        .iter()
        .map(|tensor| (tensor.name.as_str(), tensor))
        .collect();
    let mut rows = Vec::new();
    let mut of_tensors = Vec::new();
    for &violation in violations {
        let name = violation.tensor.as_deref();
        match name.and_then(|name| tensors.get(name)) {
            Some(tensor) => of_tensors.push(TensorViolation { violation, tensor }),
            None => rows.push(own_row(violation)),
        }
    }

    count_surplus_files(&mut rows, detail.limit(BRIEF_FILES));

    let items = of_tensors.iter().enumerate().map(|(index, each)| FoldItem {
        index,
        name: &each.tensor.name,
        key: each.fold_key(),
    });
    let mut families = fold_if_brief(items, detail);
    families.sort_by_key(|family| &of_tensors[family.members[0]].violation.rule);
    for family in &families {
        rows.push(family_row(family, &of_tensors));
    }
    rows
}

/// For a file's violation, or one by a tensor that the report does not list.
fn own_row(violation: &Violation) -> ViolationRow {
    ViolationRow {
        rule: escape(&violation.rule).into_owned(),
        family: violation.tensor.as_deref().map(literal),
        text: violation_text::of_fields(violation),
        violations: 1,
    }
}

/// Keeps the rows of the first `most` differing files, and puts one row in place of the rest.
fn count_surplus_files(rows: &mut Vec<ViolationRow>, most: usize) {
    let Some(first) = rows.iter().position(|row| row.rule == FILE_RULE) else {
        return;
    };
    let files = rows[first..].iter().take_while(|row| row.rule == FILE_RULE);
    let surplus = files.count().saturating_sub(most);
    if surplus == 0 {
        return;
    }
    let count_row = ViolationRow {
        rule: FILE_RULE.to_owned(),
        family: None,
        text: format!("{}; --all lists them", plural(surplus, "more file")),
        violations: surplus,
    };
    let start = first + most;
    rows.splice(start..start + surplus, [count_row]);
}

/// A family's row tells of its worst member: the first, if several are as bad.
fn family_row(family: &Family, violations: &[TensorViolation]) -> ViolationRow {
    let worst = family
        .members
        .iter()
        .map(|&index| &violations[index])
        .min_by(|a, b| b.excess().total_cmp(&a.excess()))
        .expect("a family has members");
    let found = violation_text::of_tensor(worst.violation, worst.tensor);
    let count = family.members.len();
    let text = if count == 1 {
        found
    } else if worst.has_own_figures() {
        let label = member_label(family, &worst.tensor.name);
        format!("{count} tensors, worst {label}: {found}")
    } else {
        format!("{count} tensors: {found}")
    };
    ViolationRow {
        rule: escape(&worst.violation.rule).into_owned(),
        family: Some(family.pattern()),
        text,
        violations: count,
    }
}

struct TensorViolation<'a> {
    violation: &'a Violation,
    tensor: &'a TensorDiff,
}

/// What has to agree for violations to share a row.
#[derive(PartialEq, Eq, Hash)]
struct FoldKey<'a> {
    rule: &'a str,
    detail: Option<&'a str>,
    limit_bits: Option<u64>,
    rtol_bits: Option<u64>,
    /// A skipped merge and a double one are different news.
    overapplied: Option<bool>,
    tensor: Likeness<'a>,
}

impl<'a> TensorViolation<'a> {
    fn fold_key(&self) -> FoldKey<'a> {
        let violation = self.violation;
        let overapplied = match violation.rule.as_str() {
            "applied-within" => violation.found.map(|applied| applied > 1.0),
            _ => None,
        };
        let mut tensor = Likeness::of(self.tensor);
        if violation.rule == "retyped" {
            tensor = tensor.whether_changed_or_not();
        }
        FoldKey {
            rule: &violation.rule,
            detail: violation.detail.as_deref(),
            limit_bits: violation.limit.map(f64::to_bits),
            rtol_bits: violation.rtol.map(f64::to_bits),
            overapplied,
            tensor,
        }
    }

    /// How far past its limit it is, for ranking within a family.
    fn excess(&self) -> f64 {
        let violation = self.violation;
        match (violation.rule.as_str(), violation.found) {
            ("applied-within", Some(applied)) => (applied - 1.0).abs(),
            ("min-cosine", Some(cosine)) => -cosine,
            (_, Some(found)) => found,
            // A figure that is undefined is worse than any.
            (_, None) if violation.limit.is_some() => f64::INFINITY,
            (_, None) => {
                let delta = self.tensor.delta.as_ref();
                let max_abs = delta.and_then(|delta| delta.max_abs);
                max_abs.or(self.tensor.rel_l2()).unwrap_or(0.0)
            }
        }
    }

    /// Whether its text has figures that differ from member to member.
    fn has_own_figures(&self) -> bool {
        let rule = self.violation.rule.as_str();
        self.violation.limit.is_some() || matches!(rule, "changed" | "frozen" | "nonfinite")
    }
}
