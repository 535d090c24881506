//! Writes inferred pairs as `--rename` rules, and checks that the rules give those pairs.
//!
//! It works in rounds. Each takes the edit that most names still need, finds the most general rule
//! that makes that edit and no other, and applies it.
//!
//! The rules are for the reader, and no pair depends on them. An edit that no short rule expresses is
//! applied and not reported, so the rules may give fewer pairs than were found.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use similar::{Algorithm, DiffOp};

use crate::names::Rename;
use crate::result::{RenameRule, RenamedBy};

/// Each round goes through every name, and a longer list of rules would help no reader.
const MAX_RULES: usize = 16;
/// The most alternatives in a rule's group.
const MAX_CHOICES: usize = 12;

/// A pair's name in BEFORE and in AFTER, which may be the same.
pub(super) struct NameChange<'a> {
    pub from: &'a str,
    pub to: &'a str,
}

/// Rules that turn each name into its partner's, and leave equal names alone.
pub(super) fn as_rules<'a>(changes: impl Iterator<Item = NameChange<'a>>) -> Vec<RenameRule> {
    let mut names: Vec<Name> = changes
        .map(|change| Name {
            current: change.from.into(),
            target: change.to,
        })
        .collect();
    let mut rules = Vec::new();
    for _ in 0..MAX_RULES {
        let Some(edits) = commonest_edits(&names) else {
            break;
        };
        let edited: HashMap<usize, String> = edits
            .iter()
            .map(|edit| (edit.name, edit.result()))
            .collect();
        let mut candidates = Scope::ALL.iter().filter_map(|scope| scope.rule(&edits));
        if let Some(rule) = candidates.find(|rule| makes_just_these_edits(rule, &names, &edited)) {
            rules.push(RenameRule {
                rule,
                tensors: edited.len(),
                by: RenamedBy::Rule,
            });
        }
        for (index, name) in edited {
            names[index].current = name.into();
        }
    }
    rules
}

/// A name on its way from BEFORE's to AFTER's.
struct Name<'a> {
    current: Cow<'a, str>,
    target: &'a str,
}

/// The first stretch of whole segments that has to change in a name, which is `head + from + tail`.
struct Edit<'a> {
    /// The name's index in the list.
    name: usize,
    head: &'a str,
    from: &'a str,
    to: &'a str,
    tail: &'a str,
}

impl Edit<'_> {
    fn result(&self) -> String {
        [self.head, self.to, self.tail].concat()
    }
}

/// The largest group of names whose first edit replaces the same text by the same text.
fn commonest_edits<'a>(names: &'a [Name]) -> Option<Vec<Edit<'a>>> {
    let mut groups = HashMap::<_, Vec<Edit>>::default();
    for (index, name) in names.iter().enumerate() {
        if name.current != name.target {
            let edit = first_edit(index, &name.current, name.target);
            groups.entry((edit.from, edit.to)).or_default().push(edit);
        }
    }
    // The texts break a tie, so that the order of the hash map does not show.
    groups
        .into_values()
        .max_by_key(|edits| (edits.len(), Reverse((edits[0].from, edits[0].to))))
}

/// From `a.ln.gamma` to `x.a.ln.weight`, the first edit inserts `x.`, and leaves `gamma` for a later one.
fn first_edit<'a>(index: usize, name: &'a str, target: &'a str) -> Edit<'a> {
    // Trimming the tail first puts the edit as far left as it can be, where a wrapper is.
    let tail_len = shared_len(segments(name).rev(), segments(target).rev());
    let name_start = &name[..name.len() - tail_len];
    let target_start = &target[..target.len() - tail_len];
    let head_len = shared_len(segments(name_start), segments(target_start));
    let middle = NameChange {
        from: &name_start[head_len..],
        to: &target_start[head_len..],
    };

    let NameChange { from, to } = up_to_first_shared_segment(middle);
    Edit {
        name: index,
        head: &name[..head_len],
        from,
        to,
        tail: &name[head_len + from.len()..],
    }
}

/// The first of the edits in a `change`, which may be several with unchanged segments between them.
fn up_to_first_shared_segment(change: NameChange) -> NameChange {
    if change.from.is_empty() || change.to.is_empty() {
        return change;
    }
    let from: Vec<&str> = segments(change.from).collect();
    let to: Vec<&str> = segments(change.to).collect();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &from, &to) {
        if let DiffOp::Equal {
            old_index,
            new_index,
            ..
        } = operation
            && old_index + new_index > 0
        {
            return NameChange {
                from: &change.from[..from[..old_index].concat().len()],
                to: &change.to[..to[..new_index].concat().len()],
            };
        }
    }
    change
}

/// A name's segments, each with the separator that follows it.
fn segments(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split_inclusive(['.', '/'])
}

/// The bytes in the segments that two names start with alike.
fn shared_len<'a>(
    left: impl Iterator<Item = &'a str>,
    right: impl Iterator<Item = &'a str>,
) -> usize {
    let shared = left.zip(right).take_while(|(left, right)| left == right);
    shared.map(|(segment, _)| segment.len()).sum()
}

fn makes_just_these_edits(rule: &str, names: &[Name], edited: &HashMap<usize, String>) -> bool {
    let Ok(rename) = rule.parse::<Rename>() else {
        return false;
    };
    names.iter().enumerate().all(|(index, name)| {
        let expected = edited
            .get(&index)
            .map_or(name.current.as_ref(), String::as_str);
        rename.apply(&name.current) == expected
    })
}

/// How much of a name a rule spells out around the text that it replaces.
#[derive(Clone, Copy)]
struct Scope {
    left: Left,
    right: Right,
}

#[derive(Clone, Copy)]
enum Left {
    /// The name starts there.
    Start,
    /// Any segment may come before.
    Dot,
    PreviousSegment,
    WholeHead(Layers),
}

#[derive(Clone, Copy)]
enum Right {
    Nothing,
    NextSegment,
    WholeTail(Layers),
}

/// Whether the numbers in a name are spelled out too.
#[derive(Clone, Copy, PartialEq)]
enum Layers {
    Any,
    Listed,
}

impl Scope {
    /// From the most general to the most exact, each under an example of its rules.
    const ALL: [Self; 9] = [
        // ^module\.=
        Self::new(Left::Start, Right::Nothing),
        // \.gamma$=.weight
        Self::new(Left::Dot, Right::Nothing),
        // ^(enc\.)=bert.$1
        Self::new(Left::Start, Right::NextSegment),
        // \b(q\.)=${1}base_layer.
        Self::new(Left::PreviousSegment, Right::Nothing),
        // ^(h\.\d+\.)ln\.=${1}norm.
        Self::new(Left::WholeHead(Layers::Any), Right::Nothing),
        // \b(q\.)a\.(w)$=${1}b.$2
        Self::new(Left::PreviousSegment, Right::WholeTail(Layers::Any)),
        // ^(h\.\d+\.)a\.(w)$=${1}b.$2
        Self::new(Left::WholeHead(Layers::Any), Right::WholeTail(Layers::Any)),
        // ^(h\.3\.)a\.(x\.)=${1}b.$2
        Self::new(Left::WholeHead(Layers::Listed), Right::NextSegment),
        // ^(h\.3\.)a\.(0\.w)$=${1}b.$2
        Self::new(
            Left::WholeHead(Layers::Listed),
            Right::WholeTail(Layers::Listed),
        ),
    ];

    const fn new(left: Left, right: Right) -> Self {
        Self { left, right }
    }

    /// The `REGEX=TEXT` of this scope for `edits`, unless it would be too long.
    fn rule(self, edits: &[Edit]) -> Option<String> {
        let Edit { from, to, tail, .. } = edits[0];
        let heads = edits.iter().map(|edit| edit.head);
        let tails = edits.iter().map(|edit| edit.tail);

        // Each context is matched by a regex, and put back by a text.
        let (left_regex, left_text) = match self.left {
            Left::Start => ("^".to_owned(), ""),
            Left::Dot if from.is_empty() => return None,
            Left::Dot => (r"\.".to_owned(), "."),
            Left::PreviousSegment => (
                format!(r"\b{}", any_of(heads.map(last_segment), Layers::Any)?),
                "${1}",
            ),
            Left::WholeHead(layers) => (format!("^{}", any_of(heads, layers)?), "${1}"),
        };
        // The right context is the second group if the left one is a group too.
        let right_group = match self.left {
            Left::Start | Left::Dot => "$1",
            Left::PreviousSegment | Left::WholeHead(_) => "$2",
        };
        let (right_regex, right_text) = match self.right {
            Right::Nothing if tail.is_empty() => ("$".to_owned(), ""),
            Right::Nothing => (String::new(), ""),
            Right::NextSegment => (any_of(tails.map(first_segment), Layers::Any)?, right_group),
            Right::WholeTail(layers) => (format!("{}$", any_of(tails, layers)?), right_group),
        };
        let from = quote(from);
        let to = to.replace('$', "$$");
        Some(format!(
            "{left_regex}{from}{right_regex}={left_text}{to}{right_text}"
        ))
    }
}

fn first_segment(text: &str) -> &str {
    text.split_inclusive('.').next().unwrap_or_default()
}

fn last_segment(text: &str) -> &str {
    text.split_inclusive('.').next_back().unwrap_or_default()
}

/// A regex group that matches any of `texts`, unless they are too many.
fn any_of<'a>(texts: impl Iterator<Item = &'a str>, layers: Layers) -> Option<String> {
    let segment_regex = |segment: &str| {
        if layers == Layers::Any && segment.parse::<u64>().is_ok() {
            r"\d+".to_owned()
        } else {
            quote(segment)
        }
    };
    let distinct: HashSet<&str> = texts.collect();
    let mut choices = BTreeSet::new();
    for text in distinct {
        let segments: Vec<String> = text.split('.').map(segment_regex).collect();
        choices.insert(segments.join(r"\."));
        if choices.len() > MAX_CHOICES {
            return None;
        }
    }
    Some(format!("({})", Vec::from_iter(choices).join("|")))
}

/// Text as a regex for the left of a rule, where a bare `=` would end it.
fn quote(text: &str) -> String {
    regex::escape(text).replace('=', r"\x3D")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(changes: &[(&'static str, &'static str)]) -> Vec<String> {
        let changes = changes.iter().map(|&(from, to)| NameChange { from, to });
        as_rules(changes)
            .into_iter()
            .map(|rule| rule.rule)
            .collect()
    }

    #[test]
    fn a_wrapper_on_every_name_is_one_short_rule() {
        assert_eq!(
            rules(&[("module.a.w", "a.w"), ("module.b.w", "b.w")]),
            [r"^module\.="]
        );
        assert_eq!(
            rules(&[("model.w", "model.model.w"), ("head.w", "model.head.w")]),
            ["^=model."]
        );
    }

    #[test]
    fn a_rule_is_narrowed_until_it_leaves_equal_names_alone() {
        assert_eq!(
            rules(&[("enc.w", "bert.enc.w"), ("cls.w", "cls.w")]),
            [r"^(enc\.)=bert.$1"]
        );
        assert_eq!(
            rules(&[("h.0.q.w", "h.0.q.base_layer.w"), ("h.0.k.w", "h.0.k.w")]),
            [r"\b(q\.)=${1}base_layer."]
        );
    }

    #[test]
    fn two_edits_of_one_name_are_two_rules() {
        assert_eq!(
            rules(&[("a.ln.gamma", "x.a.ln.weight"), ("a.w", "x.a.w")]),
            ["^=x.", r"\.gamma$=.weight"]
        );
    }
}
