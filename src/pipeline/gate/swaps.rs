//! Finds the tensors, among those renamed by content, whose names show that they traded places.
//!
//! A rename replaces some words of a name by others. In an honest one, no word comes back: `conv1`
//! may become `convolution`, or layer 3 become layer 2. Where `q` becomes `k` in one tensor and `k`
//! becomes `q` in another, the replacements form a cycle, and a loader would get each
//! tensor in the other's place.

use foldhash::HashMap;

use crate::result::{RenamedBy, TensorDiff};

/// How much of a name is looked at. Each word that it lost is set against each that it gained.
const MAX_SEGMENTS: usize = 24;

/// What a name calls its layers, in the singular.
const LAYER_WORDS: [&str; 4] = ["layer", "h", "block", "blk"];

/// For each tensor that traded places, by its index: what shows it.
pub(super) fn find(tensors: Vec<&TensorDiff>) -> HashMap<usize, String> {
    let mut renamings = Vec::new();
    for index in distinct_and_renamed_by_content(&tensors) {
        if let Some((before, after)) = tensors[index].sides() {
            renamings.push(Renaming {
                tensor: index,
                before: &before.name,
                after: &after.name,
            });
        }
    }
    among(&renamings)
}

/// The values that had the name `before` have the name `after`.
pub(in crate::pipeline) struct Renaming<'a> {
    /// The caller's number for the tensor.
    pub tensor: usize,
    pub before: &'a str,
    pub after: &'a str,
}

/// As [`find`], for any tensors that got other names.
pub(in crate::pipeline) fn among(renamings: &[Renaming]) -> HashMap<usize, String> {
    let replacements = renamings.iter().flat_map(replacements_of).collect();
    let replacements = on_cycles(replacements);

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

/// Of several equal tensors, which one got which name is a guess, and trading places changes nothing.
fn distinct_and_renamed_by_content(tensors: &[&TensorDiff]) -> Vec<usize> {
    let mut by_norm_and_mean = HashMap::<_, Vec<usize>>::default();
    for (index, tensor) in tensors.iter().enumerate() {
        if tensor.renamed_by == Some(RenamedBy::Content)
            && let Some(after) = &tensor.after
            && let Some(stats) = &after.stats
        {
            let key = (
                &after.shape,
                stats.l2.map(f64::to_bits),
                stats.mean.map(f64::to_bits),
            );
            by_norm_and_mean.entry(key).or_default().push(index);
        }
    }
    let alone = by_norm_and_mean
        .into_values()
        .filter(|alike| alike.len() == 1);
    alone.flatten().collect()
}

/// A segment of a name, or either half of one such as `layer_3` or `layer3`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word<'a> {
    text: &'a str,
    /// For a number: how many come before it in its name. A layer does not trade places with an expert.
    axis: Option<usize>,
}

/// A word that a tensor's name lost, and one that it gained.
struct Replacement<'a> {
    tensor: usize,
    from: Word<'a>,
    to: Word<'a>,
}

impl Replacement<'_> {
    fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
            ..self
        }
    }
}

fn replacements_of<'a>(renaming: &Renaming<'a>) -> Vec<Replacement<'a>> {
    let words_before = words(renaming.before);
    let words_after = words(renaming.after);
    // Where one name has more numbers, only their first may stand for the same thing, and only if
    // both names call it alike. A block of `layer4.2` is no stage of `stages.3.layers.2`.
    let numbers = |words: &[Word]| words.iter().filter(|word| word.axis.is_some()).count();
    let has_same_axes = numbers(&words_before) == numbers(&words_after);
    let has_same_first_axis = first_counted(&words_before) == first_counted(&words_after);
    let corresponds = |axis: Option<usize>| match axis {
        None => true,
        Some(0) => has_same_axes || has_same_first_axis,
        Some(_) => has_same_axes,
    };

    let mut replacements = Vec::new();
    for &from in words_before
        .iter()
        .filter(|word| !words_after.contains(word))
    {
        for &to in words_after
            .iter()
            .filter(|word| !words_before.contains(word))
        {
            if from.axis == to.axis && corresponds(from.axis) {
                replacements.push(Replacement {
                    tensor: renaming.tensor,
                    from,
                    to,
                });
            }
        }
    }
    replacements
}

/// What a name's first number counts, in the singular: the `layer` of `layers.3`.
fn first_counted<'a>(words: &[Word<'a>]) -> Option<&'a str> {
    let before_number = words.iter().take_while(|word| word.axis.is_none()).last()?;
    let last_word = before_number.text.rsplit('_').next()?;
    let singular = last_word.trim_end_matches('s');
    if LAYER_WORDS.contains(&singular) {
        return Some(LAYER_WORDS[0]);
    }
    Some(singular)
}

fn words(name: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut numbers = 0;
    let pieces = name.split(['.', '/']).flat_map(cut_after_numbers);
    for piece in pieces.take(MAX_SEGMENTS) {
        let stem = piece.trim_end_matches(|character: char| character.is_ascii_digit());
        let end = &piece[stem.len()..];
        // The 1 of `fc1` counts nothing: it is a part of the word.
        let counts = stem.is_empty() || stem.ends_with('_') || LAYER_WORDS.contains(&stem);
        if end.is_empty() || !counts {
            words.push(Word {
                text: role(piece),
                axis: None,
            });
            continue;
        }
        let stem = stem.trim_end_matches('_');
        if !stem.is_empty() {
            words.push(Word {
                text: role(stem),
                axis: None,
            });
        }
        words.push(Word {
            text: end,
            axis: Some(numbers),
        });
        numbers += 1;
    }
    words
}

/// `blocks_10` and `attn1_to_q`, for kohya's `blocks_10_attn1_to_q`.
fn cut_after_numbers(segment: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut piece_start = 0;
    let mut word_start = 0;
    for (underscore, _) in segment.match_indices('_') {
        if segment[word_start..underscore].parse::<u64>().is_ok() {
            pieces.push(&segment[piece_start..underscore]);
            piece_start = underscore + 1;
        }
        word_start = underscore + 1;
    }
    pieces.push(&segment[piece_start..]);
    pieces
}

/// A projection's name without its library's spelling: `q` for `q_proj`, `attn_q`, `wq` and `query`.
fn role(segment: &str) -> &str {
    let roles: Vec<&str> = segment.split('_').filter_map(projection).collect();
    match roles[..] {
        // The second stream of a joint attention, as in Flux, has projections of its own.
        [role] if !segment.split('_').any(|word| word == "add") => role,
        _ => segment
            .trim_start_matches("to_")
            .trim_end_matches("_proj")
            .trim_end_matches("_lin"),
    }
}

fn projection(word: &str) -> Option<&'static str> {
    match word {
        "q" | "query" | "wq" => Some("q"),
        "k" | "key" | "wk" => Some("k"),
        "v" | "value" | "wv" => Some("v"),
        "o" | "out" | "wo" => Some("o"),
        "gate" => Some("gate"),
        "up" => Some("up"),
        "down" => Some("down"),
        _ => None,
    }
}

/// Takes the replacements as the edges of a graph of words, and keeps those on or between cycles.
fn on_cycles(edges: Vec<Replacement>) -> Vec<Replacement> {
    let not_leading_in = without_sources(edges);
    // What leads out of a cycle leads into one when every edge is reversed.
    let reversed = not_leading_in
        .into_iter()
        .map(Replacement::reversed)
        .collect();
    without_sources(reversed)
        .into_iter()
        .map(Replacement::reversed)
        .collect()
}

/// Drops the edges that start where no edge ends, until there are none: Kahn's algorithm.
fn without_sources(mut edges: Vec<Replacement>) -> Vec<Replacement> {
    let mut successors = HashMap::<Word, Vec<Word>>::default();
    let mut incoming = HashMap::<Word, usize>::default();
    for edge in &edges {
        successors.entry(edge.from).or_default().push(edge.to);
        *incoming.entry(edge.to).or_default() += 1;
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

    edges.retain(|edge| successors.contains_key(&edge.from));
    edges
}
