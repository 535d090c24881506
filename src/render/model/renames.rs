//! Rows for renamed tensors: the rules that paired them, and the pairs that no rule describes.

use super::families::fold_names;
use super::section::Entry;
use super::sign::Sign;
use crate::names::{Family, FoldItem, Parts, fold, literal};
use crate::render::group::group_by;
use crate::render::style::Detail;
use crate::result::{Diff, RenameRule, RenamedBy};
use crate::text::{escape, plural, some_of};

/// How many families a row names as the new names of one.
const MAX_TARGETS: usize = 2;

/// The two names of a tensor, or of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct NamePair<'a> {
    before: &'a str,
    after: &'a str,
}

/// One renamed tensor, or a module that took several with it.
struct Move<'a> {
    names: NamePair<'a>,
    tensors: usize,
}

pub(super) fn rename_rows(diff: &Diff, detail: Detail) -> Vec<Entry> {
    let used_rules = diff.renames.iter().filter(|rule| rule.tensors > 0);
    let mut rows: Vec<Entry> = used_rules.map(rule_row).collect();

    let mapped = diff
        .tensors
        .iter()
        .filter(|tensor| tensor.renamed_by == Some(RenamedBy::Format))
        .count();
    if mapped > 0 {
        rows.push(cause_row("GGUF names".into(), mapped, "mapped"));
    }

    let pairs = listed_pairs(diff, detail);
    match detail {
        Detail::Brief => rows.extend(folded_rows(pairs)),
        Detail::All => {
            for pair in pairs {
                rows.push(move_row(&literal(pair.before), &literal(pair.after), 1));
            }
        }
    }
    rows
}

/// A rule as the flag that repeats it, quoted for a POSIX shell.
pub(super) fn rename_flag(rule: &RenameRule) -> String {
    let quoted = escape(&rule.rule).replace('\'', r"'\''");
    format!("--rename '{quoted}'")
}

fn rule_row(rule: &RenameRule) -> Entry {
    let origin = match rule.by {
        RenamedBy::User => "as given",
        _ => "inferred",
    };
    cause_row(rename_flag(rule), rule.tensors, origin)
}

fn cause_row(cause: String, tensors: usize, origin: &str) -> Entry {
    Entry {
        sign: Sign::Renamed,
        name: cause,
        note: format!("{}, {origin}", plural(tensors, "tensor")),
        tensors,
    }
}

fn move_row(before: &str, after: &str, tensors: usize) -> Entry {
    Entry {
        sign: Sign::Renamed,
        name: format!("{before} → {after}"),
        note: plural(tensors, "tensor"),
        tensors,
    }
}

/// The renamed pairs. A brief report leaves out those that a rule's row already accounts for.
fn listed_pairs(diff: &Diff, detail: Detail) -> Vec<NamePair<'_>> {
    let has_inferred_rule = diff.renames.iter().any(|rule| rule.by == RenamedBy::Rule);
    let mut pairs = Vec::new();
    for tensor in &diff.tensors {
        let is_accounted_for = match tensor.renamed_by {
            None => continue,
            Some(RenamedBy::User | RenamedBy::Format) => true,
            Some(RenamedBy::Rule) => has_inferred_rule,
            Some(RenamedBy::Content | RenamedBy::Unknown) => false,
        };
        if is_accounted_for && detail == Detail::Brief {
            continue;
        }
        if let Some((before, after)) = tensor.sides() {
            pairs.push(NamePair {
                before: &before.name,
                after: &after.name,
            });
        }
    }
    pairs
}

/// A row for each family of moves. They fold if their sizes agree, and their new names are alike.
fn folded_rows(pairs: Vec<NamePair>) -> Vec<Entry> {
    let moves = moves(pairs);
    let items = moves.iter().enumerate().map(|(index, moved)| {
        let key = (Parts::of(moved.names.after).texts, moved.tensors);
        FoldItem {
            index,
            name: moved.names.before,
            key,
        }
    });
    let families = fold(items);
    families
        .iter()
        .map(|family| family_row(family, &moves))
        .collect()
}

fn family_row(family: &Family, moves: &[Move]) -> Entry {
    let tensors_each = moves[family.members[0]].tensors;
    let wildcard = if tensors_each > 1 { "*" } else { "" };
    let names_after = family.members.iter().map(|&index| moves[index].names.after);
    let targets: Vec<String> = fold_names(names_after)
        .iter()
        .map(|target| target.pattern() + wildcard)
        .collect();
    move_row(
        &(family.pattern() + wildcard),
        &some_of(&targets, MAX_TARGETS),
        tensors_each * family.members.len(),
    )
}

/// Tensors that went from one module to one other are one move.
fn moves(pairs: Vec<NamePair>) -> Vec<Move> {
    let groups = group_by(pairs, |&pair| module_names(pair).unwrap_or(pair));
    let mut moves = Vec::new();
    for group in groups {
        let names = match group.members[..] {
            [only] => only,
            _ => group.key,
        };
        let tensors = group.members.len();
        moves.push(Move { names, tensors });
    }
    moves
}

/// The two modules of a tensor that kept the last segment of its name.
fn module_names(pair: NamePair) -> Option<NamePair> {
    let last_segment = pair.before.rsplit('.').next()?;
    if pair.after.rsplit('.').next()? != last_segment {
        return None;
    }
    Some(NamePair {
        before: pair.before.strip_suffix(last_segment)?,
        after: pair.after.strip_suffix(last_segment)?,
    })
}
