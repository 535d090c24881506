//! A row for each of the policy's maps.

use super::section::Entry;
use super::sign::Sign;
use crate::result::{AppliedMap, Diff};
use crate::text::{escape, plural};

pub(super) fn map_rows(diff: &Diff) -> Vec<Entry> {
    diff.maps.iter().map(map_row).collect()
}

fn map_row(map: &AppliedMap) -> Entry {
    let mut name = joined_names(&map.from);
    if !map.to.is_empty() {
        name += &format!(" → {}", joined_names(&map.to));
    }
    let mut note = format!("{}, mapped", plural(map.tensors, "tensor"));
    if !map.steps.is_empty() {
        note += &format!(": {}", map.steps.join(", "));
    }
    Entry {
        sign: Sign::Renamed,
        name: escape(&name).into_owned(),
        note: escape(&note).into_owned(),
        tensors: map.tensors,
    }
}

/// `h.{n}.{q,k,v}.weight`: the names in their order, with the segments that all share written once.
fn joined_names(names: &[String]) -> String {
    let [first, _, ..] = names else {
        return names.concat();
    };
    let mut head = "";
    for (dot, _) in first.match_indices('.') {
        if names.iter().all(|name| name.starts_with(&first[..=dot])) {
            head = &first[..=dot];
        }
    }
    let rests: Vec<&str> = names.iter().map(|name| &name[head.len()..]).collect();
    let mut tail = "";
    for (dot, _) in rests[0].rmatch_indices('.') {
        if rests.iter().all(|rest| rest.ends_with(&rests[0][dot..])) {
            tail = &rests[0][dot..];
        }
    }
    let middles: Vec<&str> = rests
        .iter()
        .map(|rest| &rest[..rest.len() - tail.len()])
        .collect();
    format!("{head}{{{}}}{tail}", middles.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_segments_are_written_once() {
        let joined =
            |names: &[&str]| joined_names(&Vec::from_iter(names.iter().map(|&name| name.into())));

        assert_eq!(joined(&["h.{n}.q.w", "h.{n}.kv.w"]), "h.{n}.{q,kv}.w");
        assert_eq!(joined(&["a.w", "a.b.w"]), "a.{w,b.w}");
        assert_eq!(joined(&["q", "k"]), "{q,k}");
        assert_eq!(joined(&["h.q"]), "h.q");
    }
}
