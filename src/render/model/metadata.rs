//! Changed metadata: a short value as before and after, a long one as a diff of its lines.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use similar::{ChangeTag, DiffOp, TextDiff};

use super::section::Section;
use super::sign::Sign;
use crate::render::style::Detail;
use crate::result::MetadataChange;
use crate::text::{abridge, escape, json, plural};

/// How many keys a brief report shows, and how many lines of each one's diff.
const MAX_KEYS: usize = 8;
const MAX_LINES: usize = 14;
/// The diffs of all keys share the lines that the screen has left, within these bounds.
const LINES_FOR_ALL_KEYS: RangeInclusive<usize> = 6..=20;
/// A diff that would get fewer lines than this is only counted.
const MIN_LINES: usize = 4;

/// Keys come from the file, and may be of any length.
const MAX_KEY_CHARS: usize = 200;
/// How much of a value or a line is quoted.
const EXCERPT_CHARS: usize = 80;
/// How much of an excerpt lies before the first difference, and at least how much after it.
const EXCERPT_MARGIN_CHARS: usize = 20;

/// Bounds the search for the shortest diff of two huge, unrelated values.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// A key that came, went or changed. It has a `summary` or `lines`, and the other is empty.
pub struct KeyChange {
    pub sign: Sign,
    pub key: String,
    pub summary: String,
    pub lines: Vec<DiffLine>,
}

/// A line that was removed, added, or is there as context.
pub struct DiffLine {
    pub sign: Sign,
    pub text: String,
}

impl fmt::Display for DiffLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.sign, self.text)
    }
}

/// What is hidden is counted in keys. Changed keys come before those that came or went.
///
/// `room` is how many lines the rest of the screen leaves.
pub fn key_changes(changes: &[MetadataChange], detail: Detail, room: usize) -> Section<KeyChange> {
    let mut changes: Vec<&MetadataChange> = changes.iter().collect();
    changes.sort_by_key(|change| change.before.is_none() || change.after.is_none());
    let shown = Section::truncated(changes, detail.limit(MAX_KEYS), |_| 1);

    let lines = room.saturating_sub(shown.rows.len());
    let lines = lines.clamp(*LINES_FOR_ALL_KEYS.start(), *LINES_FOR_ALL_KEYS.end());
    let diffs = shown
        .rows
        .iter()
        .filter(|change| needs_diff(change))
        .count();
    let mut diffs_to_show = diffs.min(detail.limit(lines / MIN_LINES));
    let lines_for_each = detail.limit(MAX_LINES.min(lines / diffs_to_show.max(1)));

    let mut rows = Vec::new();
    for change in shown.rows {
        let max_lines = if !needs_diff(change) {
            lines_for_each
        } else if diffs_to_show > 0 {
            diffs_to_show -= 1;
            lines_for_each
        } else {
            0
        };
        rows.push(key_change(change, max_lines));
    }
    Section {
        rows,
        hidden: shown.hidden,
    }
}

/// Whether it is on both sides, and too long for a summary in one line.
fn needs_diff(change: &MetadataChange) -> bool {
    match (&change.before, &change.after) {
        (Some(_), Some(after)) => is_multiline(&field_per_line(after)),
        _ => false,
    }
}

/// With a `max_lines` of 0, a value that would take a diff is only said to have changed.
fn key_change(change: &MetadataChange, max_lines: usize) -> KeyChange {
    let key = escape(&abridge(&change.key, MAX_KEY_CHARS)).into_owned();
    match (change.before.as_deref(), change.after.as_deref()) {
        (Some(before), Some(after)) => changed_value(key, before, after, max_lines),
        (Some(before), None) => summarized(Sign::Removed, key, lone_value(before)),
        (None, after) => summarized(Sign::Added, key, lone_value(after.unwrap_or_default())),
    }
}

/// A value that one side lacks. The start of a whole file, such as a config, would say nothing.
fn lone_value(value: &str) -> String {
    if is_multiline(value) {
        return format!("({})", plural(value.lines().count(), "line"));
    }
    if value.len() > EXCERPT_CHARS && json::canonical(value).is_some() {
        return "(JSON)".into();
    }
    excerpt(value.trim_end_matches(['\r', '\n']), 0)
}

fn summarized(sign: Sign, key: String, summary: String) -> KeyChange {
    KeyChange {
        sign,
        key,
        summary,
        lines: Vec::new(),
    }
}

fn changed_value(key: String, raw_before: &str, raw_after: &str, max_lines: usize) -> KeyChange {
    let mut before = field_per_line(raw_before);
    let mut after = field_per_line(raw_after);
    // Where laying the values out hides their difference, they are shown as they are.
    if before == after {
        before = raw_before.to_owned();
        after = raw_after.to_owned();
    }
    if is_multiline(&before) || is_multiline(&after) {
        if max_lines == 0 {
            return summarized(Sign::Changed, key, "(--all shows how)".into());
        }
        return KeyChange {
            sign: Sign::Changed,
            key,
            summary: String::new(),
            lines: line_diff(&before, &after, max_lines),
        };
    }
    let focus = common_prefix_chars(&before, &after);
    let summary = format!("{} → {}", excerpt(&before, focus), excerpt(&after, focus));
    summarized(Sign::Changed, key, summary)
}

/// JSON gets a line a field, without the commas that would make its neighbours differ too.
/// Other text stays as it is.
fn field_per_line(value: &str) -> String {
    let Some(pretty) = json::canonical(value) else {
        return value.to_owned();
    };
    let mut lines = String::new();
    for line in pretty.lines() {
        lines += line.trim_end_matches(',');
        lines.push('\n');
    }
    lines
}

fn is_multiline(value: &str) -> bool {
    value.trim_end().contains('\n')
}

/// A diff that is too long gives up its context first, and then its last lines.
fn line_diff(before: &str, after: &str, max_lines: usize) -> Vec<DiffLine> {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(before, after);
    let with_context = diff_lines(&diff, 1);
    if with_context.len() <= max_lines {
        return with_context;
    }
    let Section { mut rows, hidden } = Section::truncated(diff_lines(&diff, 0), max_lines, |_| 1);
    if hidden > 0 {
        let more = plural(hidden, "more changed line");
        rows.push(DiffLine {
            sign: Sign::Blank,
            text: format!("… {more} (--all shows them)"),
        });
    }
    rows
}

/// The changed lines, with `context` equal lines around each run of them.
fn diff_lines<'a>(diff: &TextDiff<'a, 'a, '_, str>, context: usize) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    for op in diff.grouped_ops(context).iter().flatten() {
        let focus = first_difference(diff, op).unwrap_or(0);
        for change in diff.iter_changes(op) {
            let sign = match change.tag() {
                ChangeTag::Delete => Sign::Removed,
                ChangeTag::Insert => Sign::Added,
                ChangeTag::Equal => Sign::Blank,
            };
            let text = excerpt(change.value().trim_end_matches('\n'), focus);
            lines.push(DiffLine { sign, text });
        }
    }
    lines
}

/// Where one line was replaced by one other: the first character in which they differ.
fn first_difference<'a>(diff: &TextDiff<'a, 'a, '_, str>, op: &DiffOp) -> Option<usize> {
    if op.old_range().len() != 1 || op.new_range().len() != 1 {
        return None;
    }
    let before = diff.old_slices().get(op.old_range().start)?;
    let after = diff.new_slices().get(op.new_range().start)?;
    if before == after {
        return None;
    }
    Some(common_prefix_chars(before, after))
}

fn common_prefix_chars(before: &str, after: &str) -> usize {
    let pairs = before.chars().zip(after.chars());
    pairs.take_while(|(a, b)| a == b).count()
}

/// The part of a value around character `focus`.
fn excerpt(value: &str, focus: usize) -> String {
    if value.is_empty() {
        return "\"\"".into();
    }
    if focus + EXCERPT_MARGIN_CHARS <= EXCERPT_CHARS {
        return escape(&abridge(value, EXCERPT_CHARS)).into_owned();
    }
    let first_shown = value.char_indices().nth(focus - EXCERPT_MARGIN_CHARS);
    let start = first_shown.map_or(0, |(offset, _)| offset);
    let shown = format!("…{}", abridge(&value[start..], EXCERPT_CHARS));
    escape(&shown).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_long_diffs_share_one_screen() {
        let lines = |word: &str| (0..30).map(|index| format!("{word} {index}\n")).collect();
        let change = |key: &str| MetadataChange {
            key: key.to_owned(),
            before: Some(lines("old")),
            after: Some(lines("new")),
        };
        let changes = ["a", "b", "c", "d"].map(change);

        for row in key_changes(&changes, Detail::Brief, usize::MAX).rows {
            // Five lines of the diff, and one that counts the rest.
            assert_eq!(row.lines.len(), 6);
        }
        assert_eq!(
            key_changes(&changes[..1], Detail::Brief, usize::MAX).rows[0]
                .lines
                .len(),
            15
        );
    }
}
