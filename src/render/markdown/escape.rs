//! Untrusted text in Markdown, where it must not become a link, a mention, a tag or a table cell.

use crate::text::abridge;

/// Longer text is cut, so that no one name or sentence takes the room of a whole table.
const MAX_CODE_CHARS: usize = 300;
const MAX_PROSE_CHARS: usize = 600;

/// The shortest fence that Markdown takes for one.
const MIN_FENCE_LEN: usize = 3;

/// Untrusted text as code, in a table cell or out of one.
pub(super) fn code(text: &str) -> String {
    let text = abridge(text, MAX_CODE_CHARS);
    if text.trim().is_empty() {
        return String::new();
    }
    // Backticks and table pipes have no escape that every renderer honours; entities need none.
    if text.contains(['`', '|', '<', '>', '&', '\\']) {
        return format!("<code>{}</code>", with_entities(&text));
    }
    format!("`{text}`")
}

fn with_entities(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_ascii_punctuation() && c != '.' {
            escaped += &format!("&#{};", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A sentence that may quote untrusted text. One that could hold a link, a mention or a tag is
/// set as code.
pub(super) fn prose(text: &str) -> String {
    let may_hold_markup = text.contains(['@', '#', '<', '>', '&', '`', '\\', '$']);
    let may_hold_link = text.contains("://") || text.to_lowercase().contains("www.");
    if may_hold_markup || may_hold_link {
        return code(text);
    }
    let mut escaped = String::new();
    for c in abridge(text, MAX_PROSE_CHARS).chars() {
        if matches!(c, '|' | '*' | '_' | '[' | ']' | '~') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A code fence that no run of backticks in `text` can close.
pub(super) fn fence_for(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(MIN_FENCE_LEN.max(longest_run + 1))
}
