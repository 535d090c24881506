//! Folds names that differ only in numeric segments: `layers.[0-3,5].mlp.weight`.
//!
//! A family's pattern matches exactly its members, so it can be pasted into `--only`.

use std::hash::Hash;

use foldhash::HashMap;

use crate::names::literal;

/// Numbers past this many in one name are taken as text.
const MAX_NUMBERS: usize = 8;

/// A name cut at its numeric segments: there is one more text than there are numbers.
pub(crate) struct Parts<'a> {
    pub texts: Vec<&'a str>,
    pub numbers: Vec<u64>,
}

impl<'a> Parts<'a> {
    pub fn of(name: &'a str) -> Self {
        let (mut texts, mut numbers, mut from, mut at) = (Vec::with_capacity(3), Vec::new(), 0, 0);
        for segment in name.as_bytes().split(|byte| matches!(byte, b'.' | b'/')) {
            let end = at + segment.len();
            let plain =
                matches!(segment, [b'0'] | [b'1'..=b'9', ..]) && numbers.len() < MAX_NUMBERS;
            if let Some(number) = plain.then(|| name[at..end].parse().ok()).flatten() {
                texts.push(&name[from..at]);
                numbers.push(number);
                from = end;
            }
            at = end + 1;
        }
        texts.push(&name[from..]);
        Self { texts, numbers }
    }

    /// A pattern with a `*` for each number.
    pub fn starred(&self) -> String {
        self.texts
            .iter()
            .map(|text| literal(text))
            .collect::<Vec<_>>()
            .join("*")
    }

    /// The name up to its first number, if it has one.
    pub fn layer(&self) -> Option<String> {
        Some(format!(
            "{}{}",
            literal(self.texts[0]),
            self.numbers.first()?
        ))
    }
}

/// Every combination of `sets`, between `texts`.
pub(crate) struct Family<'a> {
    pub texts: Vec<&'a str>,
    pub sets: Vec<Vec<u64>>,
    /// The caller's numbers for the members, in order.
    pub members: Vec<usize>,
}

impl<'a> Family<'a> {
    pub fn single(member: usize, name: &'a str) -> Self {
        Self {
            texts: vec![name],
            sets: Vec::new(),
            members: vec![member],
        }
    }

    /// The first number in which the members differ: as a rule, the layer.
    pub fn layer_axis(&self) -> Option<usize> {
        self.sets.iter().position(|set| set.len() > 1)
    }

    /// The pattern up to the end of number `axis`, and the rest.
    pub fn split_pattern(&self, axis: usize) -> (String, String) {
        let (mut head, mut tail) = (String::new(), String::new());
        for (at, text) in self.texts.iter().enumerate() {
            let out = if at <= axis { &mut head } else { &mut tail };
            *out += &literal(text);
            out.extend(self.sets.get(at).map(|set| number_set(set)));
        }
        (head, tail)
    }

    pub fn pattern(&self) -> String {
        self.split_pattern(usize::MAX).0
    }
}

fn number_set(set: &[u64]) -> String {
    let run = |run: &[u64]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = set
        .chunk_by(|a, b| a + 1 == *b)
        .map(run)
        .collect::<Vec<_>>()
        .join(",");
    if set.len() == 1 {
        runs
    } else {
        format!("[{runs}]")
    }
}

/// Folds `(number, name, key)` items whose keys agree. Families come in the order of their first members.
pub(crate) fn fold<'a, K: Hash + Eq>(
    items: impl Iterator<Item = (usize, &'a str, K)>,
) -> Vec<Family<'a>> {
    let mut groups = HashMap::<_, Vec<(Vec<u64>, usize)>>::default();
    for (member, name, key) in items {
        let Parts { texts, numbers } = Parts::of(name);
        groups
            .entry((texts, key))
            .or_default()
            .push((numbers, member));
    }
    let mut families = Vec::new();
    for ((texts, _), mut members) in groups {
        members.sort_unstable();
        families.extend(
            products(&members, 0)
                .into_iter()
                .map(|(sets, mut members)| {
                    members.sort_unstable();
                    Family {
                        texts: texts.clone(),
                        sets,
                        members,
                    }
                }),
        );
    }
    families.sort_unstable_by_key(|family| family.members[0]);
    families
}

/// Covers sorted members, from number `axis` on, with products of sets.
fn products(members: &[(Vec<u64>, usize)], axis: usize) -> Vec<(Vec<Vec<u64>>, Vec<usize>)> {
    let ids = |members: &[(Vec<u64>, usize)]| members.iter().map(|member| member.1).collect();
    match members[0].0.len() - axis {
        0 => return vec![(Vec::new(), ids(members))],
        1 => {
            return vec![(
                vec![members.iter().map(|member| member.0[axis]).collect()],
                ids(members),
            )];
        }
        _ => {}
    }
    let mut by_rest = HashMap::<_, (Vec<u64>, Vec<usize>)>::default();
    for same in members.chunk_by(|a, b| a.0[axis] == b.0[axis]) {
        for (rest, covered) in products(same, axis + 1) {
            let (set, members) = by_rest.entry(rest).or_default();
            set.push(same[0].0[axis]);
            members.extend(covered);
        }
    }
    by_rest
        .into_iter()
        .map(|(rest, (set, members))| ([vec![set], rest].concat(), members))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Pattern;

    #[test]
    fn a_pattern_selects_its_members_and_no_others() {
        let all: Vec<String> = (0..240)
            .map(|n| format!("h[x].{}.e.{}.w{}.0{}", n / 20, n / 4 % 5, n % 2, n / 2 % 2))
            .collect();
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let chosen: Vec<usize> = (0..all.len()).filter(|_| rng.u64(..40) >= seed).collect();
            let families = fold(chosen.iter().map(|&at| (at, &*all[at], ())));
            assert_eq!(
                families
                    .iter()
                    .map(|family| family.members.len())
                    .sum::<usize>(),
                chosen.len()
            );
            for family in families {
                let pattern: Pattern = family.pattern().parse().unwrap();
                assert_eq!(
                    Vec::from_iter((0..all.len()).filter(|&at| pattern.matches(&all[at]))),
                    family.members
                );
            }
        }
    }

    #[test]
    fn only_what_agrees_folds() {
        let names: Vec<String> = (0..6).map(|n| format!("h.{n}.w")).collect();
        let families = fold(
            names
                .iter()
                .enumerate()
                .map(|(at, name)| (at, &**name, at == 4)),
        );
        assert_eq!(
            Vec::from_iter(families.iter().map(Family::pattern)),
            ["h.[0-3,5].w", "h.4.w"]
        );
    }
}
