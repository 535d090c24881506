//! Few and short patterns that match a group of tensors, and no other.

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::names::{FoldItem, Pattern, PatternSet, Which, fold, literal};
use crate::result::TensorDiff;

/// A longer choice is harder to read than a list.
const MAX_CHOICES: usize = 8;
/// Choices are made in this many of a name's last segments. Each takes a pass over all patterns.
const MAX_CHOICE_DEPTH: usize = 6;

/// The patterns of each group. Every tensor is in one, by its index.
///
/// # Errors
/// If no pattern tells a tensor from one of another group.
pub(super) fn of_groups(tensors: &[TensorDiff], groups: &[&[usize]]) -> Result<Vec<Vec<Pattern>>> {
    let mut group_of = vec![0; tensors.len()];
    for (group, members) in groups.iter().enumerate() {
        for &member in *members {
            group_of[member] = group;
        }
    }
    let grouping = Grouping { tensors, group_of };

    let mut by_group = vec![Vec::new(); groups.len()];
    for proposal in grouping.exact_proposals()? {
        let group = grouping.group_of[proposal.members[0]];
        by_group[group].push(proposal.pattern.to_string());
    }
    let parse_all = |texts: Vec<String>| texts.iter().map(|text| text.parse()).collect();
    by_group
        .into_iter()
        .map(with_choices)
        .map(parse_all)
        .collect()
}

struct Grouping<'a> {
    tensors: &'a [TensorDiff],
    /// For each tensor, the index of its group.
    group_of: Vec<usize>,
}

/// A pattern for some tensors of one group.
struct Proposal {
    pattern: Pattern,
    members: Vec<usize>,
}

impl Grouping<'_> {
    /// A pattern goes by a tensor's name on either side, and `[1-3]` also matches `02`. So where a
    /// family's pattern strays, its members are named one by one: as in AFTER, or else as in BEFORE.
    fn exact_proposals(&self) -> Result<Vec<Proposal>> {
        let items = self
            .tensors
            .iter()
            .enumerate()
            .map(|(index, tensor)| FoldItem {
                index,
                name: tensor.names().latest(),
                key: self.group_of[index],
            });
        let mut families = Vec::new();
        for family in fold(items) {
            families.push(Proposal {
                pattern: family.pattern().parse()?,
                members: family.members,
            });
        }

        let mut vetted = self.vet(families);
        let mut exact = vetted.exact;
        for side in [Which::After, Which::Before] {
            vetted = self.vet(self.one_by_one(&vetted.unnamed, side)?);
            exact.append(&mut vetted.exact);
        }
        if let Some(&index) = vetted.unnamed.first() {
            let cause =
                "no pattern tells it from another tensor that has its name, and needs another rule";
            let error = Error::usage(cause, "leave both out with --ignore");
            return Err(error.of_tensor(&self.tensors[index].name));
        }
        Ok(exact)
    }

    fn one_by_one(&self, indices: &[usize], side: Which) -> Result<Vec<Proposal>> {
        let mut proposals = Vec::new();
        for &index in indices {
            let tensor = &self.tensors[index];
            let name = tensor
                .side(side)
                .map_or(tensor.names().latest(), |side| &side.name);
            proposals.push(Proposal {
                pattern: literal(name).parse()?,
                members: vec![index],
            });
        }
        Ok(proposals)
    }

    /// Sets aside the proposals that stray: those that also match a tensor of another group.
    fn vet(&self, proposals: Vec<Proposal>) -> Vetted {
        let mut strays = vec![false; proposals.len()];
        let set = PatternSet::new(proposals.iter().map(|proposal| &proposal.pattern));
        for (tensor, &group) in self.tensors.iter().zip(&self.group_of) {
            for index in set.matching(tensor.names()) {
                strays[index] |= self.group_of[proposals[index].members[0]] != group;
            }
        }
        let mut unnamed = Vec::new();
        let mut exact = Vec::new();
        for (proposal, strays) in proposals.into_iter().zip(strays) {
            if strays {
                unnamed.extend(proposal.members);
            } else {
                exact.push(proposal);
            }
        }
        Vetted { exact, unnamed }
    }
}

struct Vetted {
    /// The proposals that match no tensor outside their own group.
    exact: Vec<Proposal>,
    /// The members of the rest.
    unnamed: Vec<usize>,
}

/// Joins patterns that differ in one plain word: `ln.{bias,weight}`. The result matches the same names.
fn with_choices(mut patterns: Vec<String>) -> Vec<String> {
    for depth in 0..MAX_CHOICE_DEPTH {
        let mut choices = Vec::<Choice>::new();
        let mut open_choice = HashMap::<_, usize>::default();
        for pattern in &patterns {
            let choice = Choice::at(pattern, depth);
            if choice.words.is_empty() {
                choices.push(choice);
                continue;
            }
            match open_choice.get(&(choice.head, choice.tail)) {
                Some(&index) if choices[index].words.len() < MAX_CHOICES => {
                    choices[index].words.extend(choice.words);
                }
                _ => {
                    open_choice.insert((choice.head, choice.tail), choices.len());
                    choices.push(choice);
                }
            }
        }
        patterns = choices.iter().map(Choice::pattern).collect();
    }
    patterns
}

/// A pattern with one of several words in the place of a segment.
struct Choice<'a> {
    head: &'a str,
    /// Empty if the pattern has no plain word there. It is then all head.
    words: Vec<&'a str>,
    tail: &'a str,
}

impl<'a> Choice<'a> {
    /// `depth` counts segments from the end. No dot of a pattern is in a set, a choice or an escape.
    fn at(pattern: &'a str, depth: usize) -> Self {
        let tail_len: usize = pattern
            .rsplit('.')
            .take(depth)
            .map(|segment| segment.len() + 1)
            .sum();
        let is_plain = |word: &&str| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|character| character.is_alphanumeric() || character == '_')
        };
        // Whole names read better as a list.
        let word = if pattern.contains('.') {
            pattern.rsplit('.').nth(depth)
        } else {
            None
        };
        let Some(word) = word.filter(is_plain) else {
            return Self {
                head: pattern,
                words: Vec::new(),
                tail: "",
            };
        };
        let (with_word, tail) = pattern.split_at(pattern.len() - tail_len);
        Self {
            head: &with_word[..with_word.len() - word.len()],
            words: vec![word],
            tail,
        }
    }

    fn pattern(&self) -> String {
        let Self { head, words, tail } = self;
        match words.len() {
            0 | 1 => format!("{head}{}{tail}", words.concat()),
            _ => format!("{head}{{{}}}{tail}", words.join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_products_become_choices() {
        let patterns = [
            "h.[0-3].q.b",
            "h.[0-3].q.w",
            "h.[0-3].k.b",
            "h.[0-3].k.w",
            "h.[0-3].o.w",
            "h.[0-3].a,b.w",
        ];

        let joined = with_choices(patterns.map(String::from).into());

        assert_eq!(
            joined,
            ["h.[0-3].{q,k}.{b,w}", "h.[0-3].o.w", "h.[0-3].a,b.w"]
        );
    }
}
