//! Violations, grouped by rule and family, with the limit and the worst value found.

use foldhash::{HashMap, HashSet};

use super::{likeness, numbers, retyping};
use crate::names::{Family, fold, literal};
use crate::result::{Report, Status, TensorDiff, Verdict, Violation};
use crate::text::{abridge, escape, plural};

pub struct Breach {
    pub rule: String,
    /// The family; empty for a file's violation.
    pub name: String,
    pub text: String,
    pub violations: usize,
}

/// "FAIL: 3 violations in 2 of 272 tensors".
pub fn headline(report: &Report) -> String {
    let (violations, total) = (
        &report.gate.violations,
        plural(report.diff.tensors.len(), "tensor"),
    );
    let tensors = violations
        .iter()
        .filter_map(|violation| violation.tensor.as_ref())
        .collect::<HashSet<_>>()
        .len();
    match (violations.len(), tensors) {
        (0, _) if report.diff.structure_only => {
            format!("PASS: the structure of {total} checked, no values")
        }
        (0, _) => format!("PASS: {total} checked"),
        (count, 0) => format!("FAIL: {}", plural(count, "violation")),
        (count, _) => format!(
            "FAIL: {} in {tensors} of {total}",
            plural(count, "violation")
        ),
    }
}

pub fn pattern_counts(verdict: &Verdict) -> impl Iterator<Item = String> {
    verdict.patterns.iter().map(|found| {
        escape(&format!(
            "{} {} matched {}",
            found.option,
            found.pattern,
            plural(found.tensors, "tensor")
        ))
        .into_owned()
    })
}

/// How far past its limit a violation is, for ranking within a family.
fn excess(violation: &Violation, tensor: &TensorDiff) -> f64 {
    match (violation.rule.as_str(), violation.found, violation.limit) {
        ("applied-within", Some(found), _) => (found - 1.0).abs(),
        ("min-cosine", Some(found), _) => -found,
        (_, Some(found), _) => found,
        (_, None, Some(_)) => f64::INFINITY,
        _ => tensor
            .delta
            .as_ref()
            .and_then(|delta| delta.max_abs)
            .unwrap_or(0.0),
    }
}

pub fn breaches(report: &Report, unfolded: bool) -> Vec<Breach> {
    let violations = &report.gate.violations;
    if violations.is_empty() {
        return Vec::new();
    }
    let tensors: HashMap<&str, &TensorDiff> = report
        .diff
        .tensors
        .iter()
        .map(|tensor| (&*tensor.name, tensor))
        .collect();
    let tensor_of = |at: usize| tensors.get(violations[at].tensor.as_deref()?).copied();
    let row = |violation: &Violation, name, text, violations| Breach {
        rule: escape(&violation.rule).into_owned(),
        name,
        text,
        violations,
    };
    let of_files = violations
        .iter()
        .filter(|violation| violation.tensor.is_none());
    let mut rows: Vec<_> = of_files
        .map(|violation| row(violation, String::new(), breach_text(violation, None), 1))
        .collect();

    let items = (0..violations.len()).filter_map(|at| {
        let (
            Violation {
                rule,
                limit,
                rtol,
                found,
                ..
            },
            tensor,
        ) = (&violations[at], tensor_of(at)?);
        // A skipped merge and a double one are different news.
        let side = found
            .filter(|_| rule == "applied-within")
            .map(|found| found > 1.0);
        Some((
            at,
            &*tensor.name,
            (
                rule,
                limit.map(f64::to_bits),
                rtol.map(f64::to_bits),
                side,
                likeness(tensor),
            ),
        ))
    });
    let mut families = if unfolded {
        items
            .map(|(at, name, _)| Family::single(at, name))
            .collect()
    } else {
        fold(items)
    };
    families.sort_by_key(|family| &violations[family.members[0]].rule);
    for family in families {
        let members = family
            .members
            .iter()
            .rev()
            .filter_map(|&at| Some((&violations[at], tensor_of(at)?)));
        let Some((worst, tensor)) =
            members.max_by(|a, b| excess(a.0, a.1).total_cmp(&excess(b.0, b.1)))
        else {
            continue;
        };
        let (text, count) = (breach_text(worst, Some(tensor)), family.members.len());
        let varies =
            worst.limit.is_some() || matches!(&*worst.rule, "changed" | "frozen" | "nonfinite");
        let text = match count {
            1 => text,
            _ if varies => format!(
                "{count} tensors, worst {}: {text}",
                member_label(&family, &tensor.name)
            ),
            _ => format!("{count} tensors: {text}"),
        };
        rows.push(row(worst, family.pattern(), text, count));
    }
    rows
}

/// "layers.4": a member's name from the segment before its first varying number to its last.
fn member_label(family: &Family, name: &str) -> String {
    let parts = crate::names::Parts::of(name);
    let varying = (0..family.sets.len()).filter(|&axis| family.sets[axis].len() > 1);
    let label = |axis: usize| {
        format!(
            "{}{}",
            literal(
                parts.texts[axis]
                    .split_inclusive(['.', '/'])
                    .next_back()
                    .unwrap_or("")
            ),
            parts.numbers[axis]
        )
    };
    varying.map(label).collect::<Vec<_>>().join(" ")
}

/// What was found, and the limit that it breaks.
pub fn breach_text(violation: &Violation, tensor: Option<&TensorDiff>) -> String {
    let Some(tensor) = tensor else {
        let detail = escape(&abridge(
            &numbers::shortened(violation.detail.as_deref().unwrap_or_default()),
            600,
        ))
        .into_owned();
        return if violation.rule == "metadata" {
            format!("{detail} differs")
        } else {
            detail
        };
    };
    let delta = tensor.delta.as_ref();
    let moved = || match delta {
        Some(delta) => {
            format!(
                "{} of {} values differ, max |Δ| {}",
                delta.changed,
                delta.compared,
                numbers::figure(delta.max_abs)
            )
        }
        None => "its bytes differ".into(),
    };
    let status = || match (tensor.status, tensor.sides()) {
        (Status::Added, _) => "only in AFTER".into(),
        (Status::Removed, _) => "only in BEFORE".into(),
        (Status::Reshaped, Some((before, after))) => {
            format!("{:?} → {:?}", before.shape, after.shape)
        }
        (Status::Unchanged, _) => "did not change".into(),
        (Status::Changed, _) => moved(),
        _ => "not compared".into(),
    };
    if let Some(limit) = violation.limit {
        let found = violation
            .found
            .map_or("undefined".into(), |found| numbers::distinct(found, limit));
        return match (
            &*violation.rule,
            delta.and_then(|delta| delta.outside.zip(delta.first_outside.as_ref())),
        ) {
            ("atol", Some((count, first))) => {
                let bound = violation.rtol.map_or(format!("{limit:?}"), |rtol| {
                    format!("{limit:?} + {rtol:?}·|before|")
                });
                let (from, to) = (
                    numbers::distinct(first.before, first.after),
                    numbers::distinct(first.after, first.before),
                );
                format!(
                    "max |Δ| {found}, limit {bound}; {count} outside, the first at {:?}: {from} → {to}",
                    first.index
                )
            }
            ("applied-within", _) => {
                let meaning = match violation.found {
                    Some(-0.25..0.25) => " (skipped)",
                    Some(1.75..2.25) => " (merged twice)",
                    _ => "",
                };
                format!(
                    "applied {}{meaning}, limit 1 ± {limit:?}",
                    numbers::figure(violation.found)
                )
            }
            _ => format!("found {found}, limit {limit:?}"),
        };
    }
    match &*violation.rule {
        "added" => "only in AFTER".into(),
        "removed" => "only in BEFORE".into(),
        "changed" => moved(),
        "retyped" => retyping(tensor).unwrap_or_default(),
        "renamed" => format!("was {}", literal(tensor.names().before.unwrap_or_default())),
        "not-compared" => escape(tensor.reason.as_deref().unwrap_or_default()).into_owned(),
        "nonfinite" => {
            let (nan, inf) = tensor
                .after
                .as_ref()
                .and_then(|side| side.stats.as_ref())
                .map_or((0, 0), |stats| (stats.nan, stats.inf));
            let changed = delta.map_or(String::new(), |delta| {
                format!(
                    "; {} new, moved or gone",
                    delta.nonfinite_changed + delta.nonfinite_added
                )
            });
            format!("{nan} NaN and {inf} infinite in AFTER{changed}")
        }
        _ => status(),
    }
}
