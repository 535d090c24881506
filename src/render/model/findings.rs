//! Findings, each with the families that it covers.

use foldhash::HashMap;

use super::Section;
use crate::names::{Family, fold};
use crate::result::Finding;
use crate::text::{abridge, escape, plural};

const MOST_OF_A_KIND: usize = 4;
const MOST_FAMILIES: usize = 3;

pub struct FindingRow {
    pub id: String,
    pub message: String,
    pub families: Vec<String>,
    /// Says how many tensors are covered, where that is not plain to see.
    pub count: Option<String>,
}

/// What is hidden is counted in findings.
pub fn findings(findings: &[Finding], all: bool) -> Section<FindingRow> {
    let (mut places, mut groups) = (HashMap::default(), Vec::<(&Finding, Vec<&str>)>::new());
    for finding in findings {
        let place = *places.entry(&finding.message).or_insert(groups.len());
        if place == groups.len() {
            groups.push((finding, Vec::new()));
        }
        groups[place]
            .1
            .extend(finding.tensors.iter().map(String::as_str));
    }
    let (mut section, mut seen) = (
        Section {
            rows: Vec::new(),
            hidden: 0,
        },
        HashMap::<_, usize>::default(),
    );
    for (finding, names) in groups {
        if *seen
            .entry(&finding.id)
            .and_modify(|count| *count += 1)
            .or_insert(1)
            > MOST_OF_A_KIND
            && !all
        {
            section.hidden += 1;
            continue;
        }
        let mut families = fold(names.iter().enumerate().map(|(at, &name)| (at, name, ())));
        let rest = Section::capped(
            std::mem::take(&mut families),
            if all { usize::MAX } else { MOST_FAMILIES },
            |family| family.members.len(),
        );
        section.rows.push(FindingRow {
            id: escape(&finding.id).into_owned(),
            message: escape(&abridge(&finding.message, 500)).into_owned(),
            families: rest.rows.iter().map(Family::pattern).collect(),
            count: match rest.hidden {
                0 => (names.len() > rest.rows.len())
                    .then(|| format!("({})", plural(names.len(), "tensor"))),
                more => Some(format!("and {more} more ({} in all)", names.len())),
            },
        });
    }
    section
}
