//! Names such as `model-00002-of-00004.safetensors`, which say what other shards there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

/// What the names of one checkpoint's shards have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Set<'a> {
    /// All that stands before a shard's number, and all that follows it.
    stem: &'a str,
    suffix: &'a str,
    count: usize,
}

struct Shard<'a> {
    set: Set<'a>,
    number: usize,
    /// How many digits the number is written with.
    width: usize,
}

impl<'a> Shard<'a> {
    fn parse(file: &'a str) -> Option<Self> {
        // Five digits for the count bound the list that a name can ask for.
        static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(.*[-_.])([0-9]{1,6})(-of-0*([0-9]{1,5})[-_.].*)$")
                .expect("a valid regex")
        });
        let (_, [stem, digits, suffix, count]) = NUMBERED.captures(file)?.extract();
        let count = count.parse().ok()?;
        let number = digits.parse().ok()?;
        if number > count {
            return None;
        }
        Some(Self {
            set: Set {
                stem,
                suffix,
                count,
            },
            number,
            width: digits.len(),
        })
    }
}

impl Set<'_> {
    /// The numbers that there have to be, given the lowest one that there is.
    fn promised(&self, lowest: usize) -> RangeInclusive<usize> {
        if lowest == 0 {
            // Some who count from 0 give the last number for the count. Such a shard is read if it
            // is there, but the other names cannot promise it.
            return 0..=self.count.saturating_sub(1);
        }
        1..=self.count
    }

    fn name(&self, number: usize, width: usize) -> String {
        format!("{}{number:0width$}{}", self.stem, self.suffix)
    }
}

/// All the files that one shard's name promises. `None` if the name is not a shard's.
pub(super) fn whole_set(file: &str) -> Option<Vec<String>> {
    let Shard { set, number, width } = Shard::parse(file)?;
    let numbers = set.promised(number);
    Some(numbers.map(|number| set.name(number, width)).collect())
}

/// Whether two files are shards of one checkpoint.
pub(super) fn are_of_one_set(file: &str, other: &str) -> bool {
    match (Shard::parse(file), Shard::parse(other)) {
        (Some(shard), Some(other)) => shard.set == other.set,
        _ => false,
    }
}

/// The shards that there are of one set.
struct Found {
    numbers: BTreeSet<usize>,
    /// The least of any shard, since numbers without padding grow wider.
    width: usize,
}

fn sets_among(files: &[String]) -> BTreeMap<Set<'_>, Found> {
    let mut sets = BTreeMap::new();
    for shard in files.iter().filter_map(|file| Shard::parse(file)) {
        let found = sets.entry(shard.set).or_insert(Found {
            numbers: BTreeSet::new(),
            width: shard.width,
        });
        found.numbers.insert(shard.number);
        found.width = found.width.min(shard.width);
    }
    sets
}

/// The first shard that the names of `files` promise, and that is not among them.
pub(super) fn first_gap(files: &[String]) -> Option<String> {
    for (set, found) in sets_among(files) {
        let mut promised = set.promised(*found.numbers.first()?);
        if let Some(number) = promised.find(|number| !found.numbers.contains(number)) {
            return Some(set.name(number, found.width));
        }
    }
    None
}

/// The shards that `files` lack if their saver counted from 0 up to the count itself, as that of
/// gpt-oss does. The names neither promise these nor rule them out.
pub(super) fn open_ends(files: &[String]) -> Vec<String> {
    let mut ends = Vec::new();
    for (set, found) in sets_among(files) {
        for number in [0, set.count] {
            if !found.numbers.contains(&number) {
                ends.push(set.name(number, found.width));
            }
        }
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gap_among(numbers: &[usize], count: usize) -> Option<String> {
        let name = |number| format!("m-{number}-of-{count}.pt");
        first_gap(&numbers.iter().map(name).collect::<Vec<_>>())
    }

    #[test]
    fn one_shard_names_its_whole_set() {
        assert_eq!(
            whole_set("m-002-of-002.gguf").unwrap(),
            ["m-001-of-002.gguf", "m-002-of-002.gguf"]
        );
    }

    #[test]
    fn a_number_past_its_count_names_no_set() {
        assert_eq!(whole_set("m-003-of-002.gguf"), None);
    }

    #[test]
    fn a_whole_set_counts_from_zero_or_from_one() {
        assert_eq!(gap_among(&[1, 2, 3], 3), None);
        assert_eq!(gap_among(&[0, 1, 2], 3), None);
        assert_eq!(gap_among(&[0, 1, 2, 3], 3), None);
    }

    #[test]
    fn the_first_gap_is_named() {
        assert_eq!(gap_among(&[2, 10], 10).unwrap(), "m-1-of-10.pt");
        assert_eq!(gap_among(&[1, 2], 3).unwrap(), "m-3-of-3.pt");
        assert_eq!(gap_among(&[0, 1], 3).unwrap(), "m-2-of-3.pt");
        assert_eq!(gap_among(&[0, 2, 3], 3).unwrap(), "m-1-of-3.pt");
    }

    #[test]
    fn one_set_does_not_fill_the_gap_of_another() {
        let files = ["a-0-of-1.pt", "b-1-of-2.pt", "c-2-of-2.pt"].map(String::from);

        assert_eq!(first_gap(&files).unwrap(), "b-2-of-2.pt");
    }
}
