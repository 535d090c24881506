//! Changed metadata: a short value as old and new, a long one as a diff of its lines.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::Section;
use crate::result::MetadataChange;
use crate::text::json;
use crate::text::{abridge, escape, plural};

const MOST_KEYS: usize = 8;
const MOST_LINES: usize = 14;
const EXCERPT: usize = 80;

pub struct KeyChange {
    pub sign: char,
    pub key: String,
    pub summary: String,
    /// Each with `-`, `+` or a space.
    pub lines: Vec<(char, String)>,
}

/// What is hidden is counted in keys. Changed keys come before those that came or went.
pub fn key_changes(changes: &[MetadataChange], all: bool) -> Section<KeyChange> {
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| change.before.is_none() || change.after.is_none());
    let Section { rows, hidden } =
        Section::capped(changes, if all { usize::MAX } else { MOST_KEYS }, |_| 1);
    Section {
        rows: rows
            .into_iter()
            .map(|change| key_change(change, all))
            .collect(),
        hidden,
    }
}

fn key_change(change: &MetadataChange, all: bool) -> KeyChange {
    let (sign, summary, lines) = match (change.before.as_deref(), change.after.as_deref()) {
        (Some(before), Some(after)) => {
            let lines =
                Some((as_lines(before), as_lines(after))).filter(|(before, after)| before != after);
            let (before, after) = lines.unwrap_or((before.into(), after.into()));
            if before.trim_end().contains('\n') || after.trim_end().contains('\n') {
                ('~', String::new(), line_diff(&before, &after, all))
            } else {
                let shared = shared_start(&before, &after);
                (
                    '~',
                    format!("{} → {}", excerpt(&before, shared), excerpt(&after, shared)),
                    Vec::new(),
                )
            }
        }
        (Some(before), None) => ('-', excerpt(before, 0), Vec::new()),
        (None, after) => ('+', excerpt(after.unwrap_or_default(), 0), Vec::new()),
    };
    KeyChange {
        sign,
        key: escape(&abridge(&change.key, 200)).into_owned(),
        summary,
        lines,
    }
}

/// JSON gets a line a field, without the commas that would make its neighbours differ too.
fn as_lines(text: &str) -> String {
    match json::canonical(text) {
        Some(pretty) => pretty
            .lines()
            .flat_map(|line| [line.trim_end_matches(','), "\n"])
            .collect(),
        None => text.to_owned(),
    }
}

fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count()
}

/// The part of a value around character `focus`.
fn excerpt(text: &str, focus: usize) -> String {
    let skipped = if focus > EXCERPT - 20 { focus - 20 } else { 0 };
    let rest = &text[text.char_indices().nth(skipped).map_or(0, |(at, _)| at)..];
    let shown = format!(
        "{}{}",
        if skipped > 0 { "…" } else { "" },
        abridge(rest, EXCERPT)
    );
    if shown.is_empty() {
        "\"\"".into()
    } else {
        escape(&shown).into_owned()
    }
}

fn line_diff(before: &str, after: &str, all: bool) -> Vec<(char, String)> {
    // The deadline bounds the search for the shortest diff of two huge, unrelated values.
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(before, after);
    let with_context = |context| {
        let mut lines = Vec::new();
        for op in diff.grouped_ops(context).iter().flatten() {
            let first = |range: std::ops::Range<usize>, old: bool| {
                if old {
                    diff.old_slices().get(range.start).copied()
                } else {
                    diff.new_slices().get(range.start).copied()
                }
                .filter(|_| range.len() == 1)
            };
            let replaced = first(op.old_range(), true)
                .zip(first(op.new_range(), false))
                .filter(|(old, new)| old != new);
            let focus = replaced.map_or(0, |(old, new)| shared_start(old, new));
            lines.extend(diff.iter_changes(op).map(|change| {
                let sign = match change.tag() {
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                    ChangeTag::Equal => ' ',
                };
                (sign, excerpt(change.value().trim_end_matches('\n'), focus))
            }));
        }
        lines
    };
    let mut lines = with_context(1);
    if lines.len() > MOST_LINES && !all {
        lines = with_context(0);
        if lines.len() > MOST_LINES {
            let hidden = lines.drain(MOST_LINES..).count();
            lines.push((
                ' ',
                format!(
                    "… {} (--all shows them)",
                    plural(hidden, "more changed line")
                ),
            ));
        }
    }
    lines
}
