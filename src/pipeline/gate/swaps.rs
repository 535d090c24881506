//! Finds the tensors, among those renamed by content, whose names show that they traded places.
//!
//! A rename replaces some words of a name by others. In an honest one, no word comes back: `conv1`
//! may become `convolution`, or layer 3 become layer 2. Where `q` becomes `k` in one tensor and `k`
//! becomes `q` in another of its shape, the replacements form a cycle, and a loader would get each
//! tensor in the other's place.

use foldhash::HashMap;

use crate::names::Parts;
use crate::result::{RenamedBy, TensorDiff};

/// How many of the last words of a name are looked at. Each lost word is set against each gained one.
const MAX_WORDS: usize = 12;

/// For each tensor that traded places, by its index: what shows it.
pub(super) fn find(tensors: &[TensorDiff]) -> HashMap<usize, String> {
    let mut replacements = Vec::new();
    for (index, tensor) in tensors.iter().enumerate() {
        if tensor.renamed_by == Some(RenamedBy::Content) {
            replacements.extend(replacements_of(index, tensor));
        }
    }
    // What leads into a cycle goes, and then what leads out of one.
    replacements = without_sources(replacements, |each| [each.from, each.to]);
    replacements = without_sources(replacements, |each| [each.to, each.from]);

    let describe = |each: Replacement| {
        let evidence = format!(
            "its name has {} in place of {}, and so traded places with another tensor; \
             if that is meant, give --rename",
            each.to.text, each.from.text
        );
        (each.tensor, evidence)
    };
    replacements.into_iter().map(describe).collect()
}

/// A segment of the names of the tensors of one shape.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word<'a> {
    shape: &'a [u64],
    /// For a number: which of its name's numbers it is. A layer does not trade places with an expert.
    axis: Option<usize>,
    text: &'a str,
}

/// A word that a tensor's name lost, and one that it gained.
struct Replacement<'a> {
    tensor: usize,
    from: Word<'a>,
    to: Word<'a>,
}

fn replacements_of(index: usize, tensor: &TensorDiff) -> Vec<Replacement<'_>> {
    let Some((before, after)) = tensor.sides() else {
        return Vec::new();
    };
    let words_before = words(&before.name, &after.shape);
    let words_after = words(&after.name, &after.shape);
    // Numbers correspond only between names that have as many.
    let numbers_correspond =
        Parts::of(&before.name).numbers.len() == Parts::of(&after.name).numbers.len();

    let mut replacements = Vec::new();
    for &from in words_before
        .iter()
        .filter(|word| !words_after.contains(word))
    {
        for &to in words_after
            .iter()
            .filter(|word| !words_before.contains(word))
        {
            if from.axis == to.axis && (from.axis.is_none() || numbers_correspond) {
                replacements.push(Replacement {
                    tensor: index,
                    from,
                    to,
                });
            }
        }
    }
    replacements
}

fn words<'a>(name: &'a str, shape: &'a [u64]) -> Vec<Word<'a>> {
    let mut words = Vec::new();
    let mut numbers = 0;
    for text in name.rsplit(['.', '/']).take(MAX_WORDS) {
        let mut axis = None;
        if text.parse::<u64>().is_ok() {
            axis = Some(numbers);
            numbers += 1;
        }
        words.push(Word { shape, axis, text });
    }
    words
}

/// Takes the replacements as edges, each with the start and end that `ends` gives. Drops those that
/// start where no edge ends, until there are none: Kahn's algorithm.
fn without_sources<'a>(
    edges: Vec<Replacement<'a>>,
    ends: fn(&Replacement<'a>) -> [Word<'a>; 2],
) -> Vec<Replacement<'a>> {
    let mut successors = HashMap::<Word, Vec<Word>>::default();
    let mut incoming = HashMap::<Word, usize>::default();
    for [start, end] in edges.iter().map(ends) {
        successors.entry(start).or_default().push(end);
        *incoming.entry(end).or_default() += 1;
    }

    let mut sources: Vec<Word> = successors
        .keys()
        .copied()
        .filter(|word| !incoming.contains_key(word))
        .collect();
    while let Some(source) = sources.pop() {
        for successor in successors.remove(&source).unwrap_or_default() {
            let count = incoming.entry(successor).or_default();
            *count -= 1;
            if *count == 0 {
                sources.push(successor);
            }
        }
    }

    let is_kept = |edge: &Replacement<'a>| {
        let [start, _] = ends(edge);
        successors.contains_key(&start)
    };
    edges.into_iter().filter(is_kept).collect()
}
