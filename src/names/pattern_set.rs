//! Matches a name against many patterns, without trying each.
//!
//! Nearly every pattern has some literal text that a matching name must hold. One search of the name
//! finds all such texts, and only the patterns of those are tried.

use aho_corasick::AhoCorasick;
use foldhash::HashMap;

use super::pattern::Pattern;
use super::sides::Names;

pub(crate) struct PatternSet<'a> {
    patterns: Vec<&'a Pattern>,
    /// Finds the literals that stand for the patterns.
    literals: AhoCorasick,
    /// For each of those literals, the indices of its patterns.
    by_literal: Vec<Vec<usize>>,
    /// The indices of the patterns that have no literal, such as `*`.
    always_tried: Vec<usize>,
}

impl<'a> PatternSet<'a> {
    pub fn new(patterns: impl IntoIterator<Item = &'a Pattern>) -> Self {
        let patterns: Vec<&Pattern> = patterns.into_iter().collect();
        let mut uses = HashMap::<&str, usize>::default();
        for literal in patterns
            .iter()
            .flat_map(|pattern| pattern.required_literals())
        {
            *uses.entry(literal).or_default() += 1;
        }

        // A pattern's rarest literal rules out the most others.
        let mut by_literal = HashMap::<&str, Vec<usize>>::default();
        let mut always_tried = Vec::new();
        for (index, pattern) in patterns.iter().enumerate() {
            match pattern
                .required_literals()
                .min_by_key(|literal| uses[literal])
            {
                Some(literal) => by_literal.entry(literal).or_default().push(index),
                None => always_tried.push(index),
            }
        }
        let (literals, by_literal): (Vec<_>, Vec<_>) = by_literal.into_iter().unzip();
        let literals =
            AhoCorasick::new(literals).expect("the patterns are far below its limit of 2 GiB");
        Self {
            patterns,
            literals,
            by_literal,
            always_tried,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// The indices of the patterns that match either name, in rising order.
    pub fn matching(&self, names: Names) -> Vec<usize> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut found_literals = Vec::new();
        // A pattern that matches all the sources matches the first.
        let first_source = names.sources.first().map(String::as_str);
        for name in [names.before, names.after, first_source]
            .into_iter()
            .flatten()
        {
            let found = self.literals.find_overlapping_iter(name);
            found_literals.extend(found.map(|found| found.pattern().as_usize()));
        }
        found_literals.sort_unstable();
        found_literals.dedup();

        let mut indices = self.always_tried.clone();
        for literal in found_literals {
            indices.extend_from_slice(&self.by_literal[literal]);
        }
        indices.retain(|&index| names.match_pattern(self.patterns[index]));
        indices.sort_unstable();
        indices
    }

    pub fn matches(&self, names: Names) -> bool {
        !self.matching(names).is_empty()
    }

    /// For each pattern, how many of `tensors` it matches.
    pub fn count_matches(&self, tensors: &[Names]) -> Vec<usize> {
        let mut counts = vec![0; self.patterns.len()];
        for &names in tensors {
            for index in self.matching(names) {
                counts[index] += 1;
            }
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_trying_each_pattern() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut text = |pieces: &[&str]| -> String {
            (0..rng.usize(1..5))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect()
        };
        let patterns: Vec<Pattern> = (0..200)
            .map(|_| {
                text(&["a", "b", ".", "1", "*", "?", "{a,b.}", "[1-2]"])
                    .parse()
                    .unwrap()
            })
            .collect();
        let set = PatternSet::new(&patterns);

        for round in 0..200 {
            let sources = [text(&["a", "b", "."]), text(&["a", "1"])];
            let before = text(&["a", "b", ".", "1"]);
            let after = text(&["a", "b", ".", "2"]);
            let names = Names {
                before: Some(&before),
                after: Some(&after),
                sources: &sources[..round % 3],
            };
            let expected: Vec<usize> = (0..patterns.len())
                .filter(|&index| names.match_pattern(&patterns[index]))
                .collect();
            assert_eq!(set.matching(names), expected, "{before} {after}");
        }
    }
}
