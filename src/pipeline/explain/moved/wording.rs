//! Gathers moves into findings: one for the layers, one for the experts, and so on.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Move, Renumbering};
use crate::result::Finding;
use crate::text::some_of;

/// How many renumberings a message spells out.
const MAX_LISTED: usize = 8;
/// Sorting as text is tried for families of up to this many.
const MAX_SORTED_AS_TEXT: u64 = 4096;

#[derive(Default)]
struct Group<'a> {
    renumberings: BTreeSet<Renumbering<'a>>,
    /// BEFORE's name for each of AFTER's.
    from: BTreeMap<&'a str, &'a str>,
}

pub(super) fn findings(moves: &[Move]) -> Vec<Finding> {
    let mut groups = BTreeMap::<&str, Group>::new();
    for each in moves {
        let renumbering = each.renumbering();
        let group = groups.entry(renumbering.counted).or_default();
        group.renumberings.insert(renumbering);
        group.from.insert(each.suspect.after.name, each.source.name);
    }
    groups.values().map(finding).collect()
}

fn finding(group: &Group) -> Finding {
    let spell = |each: &Renumbering| format!("{}{} was {}", each.counted, each.after, each.before);
    let listed: Vec<String> = group.renumberings.iter().map(spell).collect();
    let mut message = format!(
        "far closer to another tensor of BEFORE than to the one of its name: {}",
        some_of(&listed, MAX_LISTED)
    );
    if is_sorted_as_text(&group.renumberings) {
        message += "; that is the order of the numbers as text, with 10 before 2";
    }
    let mut finding = Finding::new("moved", message, json!({"from": group.from}));
    finding.tensors = group.from.keys().map(|&name| name.to_owned()).collect();
    finding
}

/// Whether one side has the numbers in the order that sorting them as text gives.
fn is_sorted_as_text(renumberings: &BTreeSet<Renumbering>) -> bool {
    let numbers = renumberings
        .iter()
        .flat_map(|each| [each.after, each.before]);
    let Some(last) = numbers.max().filter(|&last| last < MAX_SORTED_AS_TEXT) else {
        return false;
    };
    let mut as_text: Vec<u64> = (0..=last).collect();
    as_text.sort_by_cached_key(u64::to_string);
    let leads_to = |place: u64, number: u64| as_text[place as usize] == number;
    renumberings
        .iter()
        .all(|each| leads_to(each.after, each.before))
        || renumberings
            .iter()
            .all(|each| leads_to(each.before, each.after))
}
