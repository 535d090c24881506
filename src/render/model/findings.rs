//! Findings, each with the families that it covers.

use foldhash::HashMap;

use super::families::fold_names;
use super::section::Section;
use crate::names::Family;
use crate::render::group::{Group, group_by};
use crate::render::style::Detail;
use crate::result::Finding;
use crate::text::{abridge, escape, plural};

/// How many rows of one id a brief report shows, so that one cause does not crowd out the others.
const MAX_ROWS_PER_ID: usize = 4;
/// How many families a row names in a brief report.
const MAX_FAMILIES: usize = 3;
/// A message may quote names of any length.
const MAX_MESSAGE_CHARS: usize = 500;

/// The structure's rows have the same sizes. So more kinds of resizing than this share one row.
const MAX_RESIZINGS: usize = 2;
const RESIZED: &str = "resized";

/// The findings that have one message.
pub struct FindingRow {
    pub id: String,
    pub message: String,
    pub families: Vec<String>,
    /// Says how many tensors are covered. It is empty where that is plain to see.
    pub count: String,
}

/// What is hidden is counted in rows.
pub fn finding_rows(findings: &[Finding], detail: Detail) -> Section<FindingRow> {
    let mut section = Section::empty();
    let mut rows_by_id = HashMap::<&str, usize>::default();
    let mut groups = group_by(findings, |&finding| &finding.message);
    let is_resizing = |group: &Group<_, &Finding>| group.members[0].id == RESIZED;
    if groups.iter().filter(|group| is_resizing(group)).count() > detail.limit(MAX_RESIZINGS) {
        groups.retain(|group| !is_resizing(group));
        section.rows.push(row_of_all_resizings(findings, detail));
    }
    for group in groups {
        let rows = rows_by_id.entry(&group.members[0].id).or_default();
        if *rows < detail.limit(MAX_ROWS_PER_ID) {
            *rows += 1;
            section.rows.push(row(&group.members, detail));
        } else {
            section.hidden += 1;
        }
    }
    section
}

fn row_of_all_resizings(findings: &[Finding], detail: Detail) -> FindingRow {
    let resizings: Vec<&Finding> = findings
        .iter()
        .filter(|finding| finding.id == RESIZED)
        .collect();
    FindingRow {
        message: "axes of several sizes grew or shrank, so the two are built differently".into(),
        ..row(&resizings, detail)
    }
}

fn row(findings: &[&Finding], detail: Detail) -> FindingRow {
    let names: Vec<&str> = findings
        .iter()
        .flat_map(|finding| &finding.tensors)
        .map(String::as_str)
        .collect();
    let families = Section::truncated(
        fold_names(names.iter().copied()),
        detail.limit(MAX_FAMILIES),
        |family| family.members.len(),
    );
    let count = if families.hidden > 0 {
        format!("and {} more ({} in all)", families.hidden, names.len())
    } else if names.len() > families.rows.len() {
        format!("({})", plural(names.len(), "tensor"))
    } else {
        String::new()
    };
    let first = findings[0];
    FindingRow {
        id: escape(&first.id).into_owned(),
        message: escape(&abridge(&first.message, MAX_MESSAGE_CHARS)).into_owned(),
        families: families.rows.iter().map(Family::pattern).collect(),
        count,
    }
}
