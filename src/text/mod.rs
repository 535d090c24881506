//! Untrusted text, and how it is shown: names, shapes and lists.

pub(crate) mod json;

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a character can move the cursor, reorder a line or hide itself.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(
            c,
            '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Whether `rest` opens a CI command that runners honour anywhere in a line.
pub(crate) fn opens_command(rest: &str) -> bool {
    rest.starts_with("##") && (rest[2..].starts_with('[') || rest[2..].starts_with("vso["))
}

/// Makes text inert in a terminal or a CI log. Patterns read the same escapes back.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    let indent = text.len() - text.trim_start().len();
    let needs_escape = |at: usize, c: char| {
        is_unsafe(c)
            || (c == '#' && opens_command(&text[at..]))
            || (c == ':' && at == indent && text[at..].starts_with("::"))
    };
    if !text.char_indices().any(|(at, c)| needs_escape(at, c)) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for (at, c) in text.char_indices() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\t' => escaped.push_str("\\t"),
            _ if needs_escape(at, c) => {
                let _ = write!(escaped, "{}", c.escape_unicode());
            }
            _ => escaped.push(c),
        }
    }
    Cow::Owned(escaped)
}

/// The first `most` characters, with an ellipsis if there were more.
pub(crate) fn abridge(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// "1 tensor", "2 tensors".
pub(crate) fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// The first few items, and how many more there are.
pub(crate) fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = items
        .iter()
        .take(most)
        .map(|item| abridge(item.as_ref(), 200))
        .collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The text of a file that a person may have saved, with or without a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_could_drive_a_terminal_or_a_runner() {
        assert_eq!(escape("a\x1b[2J\nb\u{202e}"), r"a\u{1b}[2J\nb\u{202e}");
        assert_eq!(escape(" ::error::x"), r" \u{3a}:error::x");
        assert_eq!(
            escape("x##[error] ##vso[task]"),
            r"x\u{23}#[error] \u{23}#vso[task]"
        );
        assert_eq!(escape("层.0::w ##ing"), "层.0::w ##ing");
    }
}
