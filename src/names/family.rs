//! Folds names that differ only in numeric segments: `layers.[0-3,5].mlp.weight`.
//!
//! A family's pattern matches exactly its members, so it can be pasted into `--only`.

use std::hash::Hash;

use foldhash::HashMap;

use super::pattern::literal;

/// Numbers past this many in one name are taken as text. Folding recurses once for each.
const MAX_NUMBERS: usize = 8;

/// A name cut at its numeric segments: there is one more text than there are numbers.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub texts: Vec<&'a str>,
    pub numbers: Vec<u64>,
}

impl<'a> Parts<'a> {
    pub fn of(name: &'a str) -> Self {
        let mut parts = Self::default();
        parts.replace_by(name);
        parts
    }

    /// As [`Self::of`], in the memory of another name's parts.
    pub fn replace_by(&mut self, name: &'a str) {
        let Self { texts, numbers } = self;
        texts.clear();
        numbers.clear();
        let mut text_start = 0;
        let mut segment_start = 0;
        for segment in name.as_bytes().split(|byte| matches!(byte, b'.' | b'/')) {
            let segment_end = segment_start + segment.len();
            if numbers.len() < MAX_NUMBERS
                && let Some(number) = plain_number(&name[segment_start..segment_end])
            {
                texts.push(&name[text_start..segment_start]);
                numbers.push(number);
                text_start = segment_end;
            }
            segment_start = segment_end + 1;
        }
        texts.push(&name[text_start..]);
    }

    /// A pattern with a `*` for each number.
    pub fn starred(&self) -> String {
        let texts: Vec<String> = self.texts.iter().map(|text| literal(text)).collect();
        texts.join("*")
    }

    /// What the number on `axis` counts: the segment before it, such as `layers.`.
    pub fn counted(&self, axis: usize) -> &'a str {
        let mut segments = self.texts[axis].split_inclusive(['.', '/']);
        segments.next_back().unwrap_or_default()
    }

    /// The name up to its first number, if it has one.
    pub fn layer(&self) -> Option<String> {
        let number = self.numbers.first()?;
        Some(format!("{}{number}", literal(self.texts[0])))
    }
}

/// A segment as a number, if printing that number gives the segment back. `07` and `+7` do not.
fn plain_number(segment: &str) -> Option<u64> {
    match segment.as_bytes() {
        [b'0'] | [b'1'..=b'9', ..] => segment.parse().ok(),
        _ => None,
    }
}

/// The names that have `texts` around one number from each of `sets`, in every combination.
///
/// The place of a number in a name is its *axis*: in `layers.3.experts.7.w`, the layer's is 0.
pub(crate) struct Family<'a> {
    pub texts: Vec<&'a str>,
    pub sets: Vec<Vec<u64>>,
    /// The [`FoldItem::index`] of each member, in rising order.
    pub members: Vec<usize>,
}

/// A family's pattern in two parts, such as `layers.[0-29]` and `.mlp.weight`.
#[derive(Default)]
pub(crate) struct SplitPattern {
    pub stem: String,
    pub leaf: String,
}

impl<'a> Family<'a> {
    pub fn single(member: usize, name: &'a str) -> Self {
        Self {
            texts: vec![name],
            sets: Vec::new(),
            members: vec![member],
        }
    }

    /// The first axis along which the members differ: as a rule, the layer.
    pub fn layer_axis(&self) -> Option<usize> {
        self.sets.iter().position(|set| set.len() > 1)
    }

    pub fn pattern(&self) -> String {
        let SplitPattern { stem, leaf } = self.split_at_layer();
        stem + &leaf
    }

    /// The pattern up to the end of the layers, and the rest. Without layers it is all stem.
    pub fn split_at_layer(&self) -> SplitPattern {
        let layer_axis = self.layer_axis();
        let mut split = SplitPattern::default();
        for (axis, text) in self.texts.iter().enumerate() {
            let part = match layer_axis {
                Some(layer_axis) if axis > layer_axis => &mut split.leaf,
                _ => &mut split.stem,
            };
            part.push_str(&literal(text));
            if let Some(set) = self.sets.get(axis) {
                part.push_str(&number_set(set));
            }
        }
        split
    }
}

/// Rising numbers as a pattern writes them: `4`, or `[0-3,5]`.
fn number_set(set: &[u64]) -> String {
    if let [number] = set {
        return number.to_string();
    }
    let describe = |run: &[u64]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = set.chunk_by(|number, next| number + 1 == *next);
    format!("[{}]", runs.map(describe).collect::<Vec<_>>().join(","))
}

/// Something to be folded by its name.
pub(crate) struct FoldItem<'a, K> {
    /// The caller's number for it, which comes back in [`Family::members`].
    pub index: usize,
    pub name: &'a str,
    /// Only items with equal keys fold together.
    pub key: K,
}

/// Folds items into families, which come in the order of their first members.
pub(crate) fn fold<'a, K: Hash + Eq>(
    items: impl Iterator<Item = FoldItem<'a, K>>,
) -> Vec<Family<'a>> {
    let mut groups = HashMap::<(Vec<&str>, K), Alike>::default();
    let mut parts = Parts::default();
    for FoldItem { index, name, key } in items {
        parts.replace_by(name);
        let alike = groups.entry((parts.texts.clone(), key)).or_default();
        alike.indices.push(index);
        alike.numbers.extend_from_slice(&parts.numbers);
    }

    let mut families = Vec::new();
    for ((texts, _key), alike) in groups {
        let mut members = alike.members();
        members.sort_unstable();
        for Product { sets, mut members } in products(&members, 0) {
            members.sort_unstable();
            families.push(Family {
                texts: texts.clone(),
                sets,
                members,
            });
        }
    }
    families.sort_unstable_by_key(|family| family.members[0]);
    families
}

/// The items that agree in their keys and in the texts of their names.
#[derive(Default)]
struct Alike {
    /// There is at least one.
    indices: Vec<usize>,
    /// Those of each name in turn. All have as many.
    numbers: Vec<u64>,
}

impl Alike {
    fn members(&self) -> Vec<Member<'_>> {
        let axes = self.numbers.len() / self.indices.len();
        let member = |(position, &index)| Member {
            numbers: &self.numbers[position * axes..][..axes],
            index,
        };
        self.indices.iter().enumerate().map(member).collect()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member<'a> {
    numbers: &'a [u64],
    index: usize,
}

/// Some members whose numbers, from one axis on, are every combination of `sets`.
struct Product {
    sets: Vec<Vec<u64>>,
    members: Vec<usize>,
}

/// Covers sorted members, which agree in their numbers before `axis`, with products of sets.
fn products(members: &[Member], axis: usize) -> Vec<Product> {
    let axes = members[0].numbers.len();
    if axes <= axis + 1 {
        // With one axis left, or none, any members are a product.
        let set = |axis| members.iter().map(|member| member.numbers[axis]).collect();
        return vec![Product {
            sets: (axis..axes).map(set).collect(),
            members: members.iter().map(|member| member.index).collect(),
        }];
    }

    // Two numbers of this axis share a set where the later axes give them the same sets.
    let mut by_later_sets = HashMap::<Vec<Vec<u64>>, Product>::default();
    for same_number in members.chunk_by(|member, next| member.numbers[axis] == next.numbers[axis]) {
        for later in products(same_number, axis + 1) {
            let product = by_later_sets
                .entry(later.sets)
                .or_insert_with_key(|later_sets| Product {
                    sets: [&[Vec::new()], later_sets.as_slice()].concat(),
                    members: Vec::new(),
                });
            product.sets[0].push(same_number[0].numbers[axis]);
            product.members.extend(later.members);
        }
    }
    by_later_sets.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Pattern;

    /// Names with two numeric axes, and with digits and brackets that are only text.
    fn names() -> Vec<String> {
        let mut names = Vec::new();
        for layer in 0..12 {
            for expert in 0..5 {
                for leaf in ["w0.00", "w1.00", "w0.01", "w1.01"] {
                    names.push(format!("h[x].{layer}.e.{expert}.{leaf}"));
                }
            }
        }
        names
    }

    #[test]
    fn a_pattern_selects_its_members_and_no_others() {
        const ROUNDS: u64 = 40;
        let names = names();
        let indices = || 0..names.len();
        for round in 0..ROUNDS {
            // Each round keeps fewer of the names.
            let mut rng = fastrand::Rng::with_seed(round);
            let chosen: Vec<usize> = indices().filter(|_| rng.u64(..ROUNDS) >= round).collect();
            let families = fold(chosen.iter().map(|&index| FoldItem {
                index,
                name: &names[index],
                key: (),
            }));

            let members: usize = families.iter().map(|family| family.members.len()).sum();
            assert_eq!(members, chosen.len());
            for family in families {
                let pattern: Pattern = family.pattern().parse().unwrap();
                let matching: Vec<usize> = indices()
                    .filter(|&index| pattern.matches(&names[index]))
                    .collect();
                assert_eq!(matching, family.members);
            }
        }
    }

    #[test]
    fn only_what_agrees_folds() {
        let names: Vec<String> = (0..6).map(|layer| format!("h.{layer}.w")).collect();
        let item = |index: usize| FoldItem {
            index,
            name: &names[index],
            key: index == 4,
        };
        let patterns: Vec<String> = fold((0..6).map(item)).iter().map(Family::pattern).collect();
        assert_eq!(patterns, ["h.[0-3,5].w", "h.4.w"]);
    }
}
