//! Makes untrusted text inert in a terminal or a CI log.

use std::borrow::Cow;

/// Whether a character can move the cursor, reorder a line or hide itself.
pub(crate) fn is_unsafe(character: char) -> bool {
    match character {
        // The Arabic letter mark, the zero-width characters and the direction marks.
        '\u{61c}' | '\u{200b}'..='\u{200f}' => true,
        // The line and paragraph separators, and the direction embeddings and overrides.
        '\u{2028}'..='\u{202e}' => true,
        // The word joiner, the invisible operators and the direction isolates.
        '\u{2060}'..='\u{2069}' => true,
        // The byte-order mark, and the two noncharacters that XML forbids.
        '\u{feff}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    }
}

/// Whether `text` starts with a CI command that runners honour anywhere in a line.
pub(crate) fn opens_command(text: &str) -> bool {
    text.starts_with("##[") || text.starts_with("##vso[")
}

/// Writes what could act on a terminal or a CI runner as escapes, which patterns read back.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    let indent = text.len() - text.trim_start().len();
    let needs_escape = |offset: usize, character: char| match character {
        '#' => opens_command(&text[offset..]),
        // GitHub takes `::` for a command only at the start of a line.
        ':' => offset == indent && text[offset..].starts_with("::"),
        _ => is_unsafe(character),
    };
    let mut characters = text.char_indices();
    if !characters.any(|(offset, character)| needs_escape(offset, character)) {
        return Cow::Borrowed(text);
    }

    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        match character {
            '\n' => escaped.push_str("\\n"),
            '\t' => escaped.push_str("\\t"),
            _ if needs_escape(offset, character) => escaped.extend(character.escape_unicode()),
            _ => escaped.push(character),
        }
    }
    Cow::Owned(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_drive_a_terminal_is_escaped() {
        assert_eq!(escape("a\x1b[2J\nb\u{202e}"), r"a\u{1b}[2J\nb\u{202e}");
    }

    #[test]
    fn what_a_runner_would_take_for_a_command_is_escaped() {
        assert_eq!(escape(" ::error::x"), r" \u{3a}:error::x");
        assert_eq!(
            escape("x##[error] ##vso[task]"),
            r"x\u{23}#[error] \u{23}#vso[task]"
        );
    }

    #[test]
    fn harmless_text_is_left_alone() {
        assert_eq!(escape("层.0::w ##ing"), "层.0::w ##ing");
    }
}
