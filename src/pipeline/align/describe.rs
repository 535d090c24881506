//! Writes inferred pairs as `--rename` rules, and checks that the rules give those pairs.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use regex::escape;
use similar::{Algorithm, DiffOp};

use super::RenameRule;
use crate::names::Rename;
use crate::result::RenamedBy;

const MAX_RULES: usize = 16;
const MAX_CHOICES: usize = 12;

/// A name, with the first stretch of whole segments that has to change.
#[derive(Clone, Copy)]
struct Edit<'a> {
    head: &'a str,
    old: &'a str,
    new: &'a str,
    tail: &'a str,
}

fn first_edit<'a>(name: &'a str, target: &'a str) -> Edit<'a> {
    let segments = |text: &'a str| text.split_inclusive(['.', '/']);
    let shared = |(a, b): (&str, &str)| (a == b).then_some(a.len());
    // Trimming the tail first puts the edit as far left as it can be, where a wrapper is.
    let tail: usize = segments(name)
        .rev()
        .zip(segments(target).rev())
        .map_while(shared)
        .sum();
    let (old, new) = (&name[..name.len() - tail], &target[..target.len() - tail]);
    let head: usize = segments(old).zip(segments(new)).map_while(shared).sum();
    let (mut old, mut new) = (&old[head..], &new[head..]);
    if !old.is_empty() && !new.is_empty() {
        let (from, to): (Vec<_>, Vec<_>) = (segments(old).collect(), segments(new).collect());
        let first_kept = similar::capture_diff_slices(Algorithm::Myers, &from, &to)
            .into_iter()
            .find_map(|op| match op {
                DiffOp::Equal {
                    old_index,
                    new_index,
                    ..
                } if old_index + new_index > 0 => Some((old_index, new_index)),
                _ => None,
            });
        if let Some((i, j)) = first_kept {
            (old, new) = (
                &old[..from[..i].concat().len()],
                &new[..to[..j].concat().len()],
            );
        }
    }
    Edit {
        head: &name[..head],
        old,
        new,
        tail: &name[head + old.len()..],
    }
}

/// A regex group for any of these texts; with `any_number`, whatever layer they name.
fn choice<'a>(texts: impl Iterator<Item = &'a str>, any_number: bool) -> Option<String> {
    let (mut choices, mut seen) = (BTreeSet::new(), foldhash::HashSet::default());
    for text in texts.filter(|text| seen.insert(*text)) {
        let is_number = |segment: &str| any_number && segment.parse::<u64>().is_ok();
        let segments: Vec<_> = text
            .split('.')
            .map(|segment| {
                if is_number(segment) {
                    r"\d+".into()
                } else {
                    quote(segment)
                }
            })
            .collect();
        choices.insert(segments.join(r"\."));
        if choices.len() > MAX_CHOICES {
            return None;
        }
    }
    Some(format!("({})", Vec::from_iter(choices).join("|")))
}

fn quote(text: &str) -> String {
    escape(text).replace('=', r"\x3D")
}

/// Rule number `attempt` for these edits, from the most general to the most exact.
fn candidate(edits: &[Edit], attempt: usize) -> Option<String> {
    let (old, new) = (quote(edits[0].old), edits[0].new.replace('$', "$$"));
    let end = if edits[0].tail.is_empty() { "$" } else { "" };
    let heads = |any_number| choice(edits.iter().map(|edit| edit.head), any_number);
    let tails = |any_number| choice(edits.iter().map(|edit| edit.tail), any_number);
    let next = || {
        choice(
            edits
                .iter()
                .map(|edit| edit.tail.split_inclusive('.').next().unwrap_or("")),
            true,
        )
    };
    let previous = || {
        choice(
            edits
                .iter()
                .map(|edit| edit.head.split_inclusive('.').next_back().unwrap_or("")),
            true,
        )
    };
    Some(match attempt {
        0 => format!("^{old}{end}={new}"),
        1 if !old.is_empty() => format!(r"\.{old}{end}=.{new}"),
        2 => format!("^{old}{}={new}$1", next()?),
        3 => format!(r"\b{}{old}{end}=${{1}}{new}", previous()?),
        4 => format!("^{}{old}{end}=${{1}}{new}", heads(true)?),
        5 => format!(r"\b{}{old}{}$=${{1}}{new}$2", previous()?, tails(true)?),
        6 => format!("^{}{old}{}$=${{1}}{new}$2", heads(true)?, tails(true)?),
        7 => format!("^{}{old}{}=${{1}}{new}$2", heads(false)?, next()?),
        8 => format!("^{}{old}{}$=${{1}}{new}$2", heads(false)?, tails(false)?),
        _ => return None,
    })
}

/// Rules that turn the first name of each pair into the second, and leave equal names alone.
pub(crate) fn describe<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<RenameRule> {
    let mut names: Vec<(Cow<str>, &str)> =
        pairs.map(|(name, target)| (name.into(), target)).collect();
    let mut rules = Vec::new();
    for _ in 0..MAX_RULES {
        let mut groups = HashMap::<_, Vec<_>>::default();
        for (at, (name, target)) in names
            .iter()
            .enumerate()
            .filter(|(_, (name, target))| name != target)
        {
            let edit = first_edit(name, target);
            groups
                .entry((edit.old, edit.new))
                .or_default()
                .push((at, edit));
        }
        let Some((_, group)) = groups
            .into_iter()
            .max_by_key(|(edit, group)| (group.len(), std::cmp::Reverse(*edit)))
        else {
            break;
        };
        let edited: Vec<_> = group
            .iter()
            .map(|(at, edit)| (*at, [edit.head, edit.new, edit.tail].concat()))
            .collect();
        let does_just_that = |rule: &String| {
            let mut edited = edited.iter().peekable();
            rule.parse::<Rename>().is_ok_and(|rename| {
                names.iter().enumerate().all(|(at, (name, _))| {
                    rename.apply(name)
                        == edited
                            .next_if(|(place, _)| *place == at)
                            .map_or(&**name, |(_, edited)| edited)
                })
            })
        };
        let edits: Vec<_> = group.into_iter().map(|(_, edit)| edit).collect();
        let rule = (0..9)
            .filter_map(|attempt| candidate(&edits, attempt))
            .find(does_just_that);
        rules.extend(rule.map(|rule| RenameRule {
            rule,
            tensors: edited.len(),
            by: RenamedBy::Rule,
        }));
        edited
            .into_iter()
            .for_each(|(at, name)| names[at].0 = name.into());
    }
    rules
}

#[cfg(test)]
mod tests {
    fn rules(pairs: &[(&'static str, &'static str)]) -> Vec<String> {
        super::describe(pairs.iter().copied())
            .into_iter()
            .map(|rule| rule.rule)
            .collect()
    }

    #[test]
    fn the_most_general_rule_that_is_right_is_chosen() {
        assert_eq!(
            rules(&[("module.a.w", "a.w"), ("module.b.w", "b.w")]),
            [r"^module\.="]
        );
        assert_eq!(
            rules(&[("model.w", "model.model.w"), ("head.w", "model.head.w")]),
            ["^=model."]
        );
        assert_eq!(
            rules(&[("enc.w", "bert.enc.w"), ("cls.w", "cls.w")]),
            [r"^(enc\.)=bert.$1"]
        );
        assert_eq!(
            rules(&[("h.0.q.w", "h.0.q.base_layer.w"), ("h.0.k.w", "h.0.k.w")]),
            [r"\b(q\.)=${1}base_layer."]
        );
        assert_eq!(
            rules(&[("a.ln.gamma", "x.a.ln.weight"), ("a.w", "x.a.w")]),
            ["^=x.", r"\.gamma$=.weight"]
        );
    }
}
