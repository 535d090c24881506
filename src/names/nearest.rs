//! The names that the user may have meant by a pattern that matches none.

use std::cmp::Reverse;

use super::Pattern;
use crate::text::some_of;

/// How many names are suggested.
const SUGGESTIONS: usize = 3;
/// How much of a pattern is used to rank them, which bounds the cost for each name.
const MAX_BIGRAMS: usize = 200;

/// A list of the names that hold most of the pattern's bigrams. An edit distance would charge for
/// what a `*` stands for.
pub(crate) fn nearest_names(pattern: &Pattern, mut names: Vec<&str>) -> String {
    let bigrams: Vec<&[u8]> = bigrams_of(pattern.as_str())
        .filter(|bigram| !bigram.contains(&b'*'))
        .take(MAX_BIGRAMS)
        .collect();
    let shared_bigrams = |name: &str| {
        let is_in_name = |bigram: &[u8]| bigrams_of(name).any(|own| own == bigram);
        bigrams.iter().filter(|bigram| is_in_name(bigram)).count()
    };
    names.sort_by_cached_key(|&name| (Reverse(shared_bigrams(name)), name.len(), name));
    names.truncate(SUGGESTIONS);
    some_of(&names, SUGGESTIONS)
}

fn bigrams_of(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().windows(2)
}
