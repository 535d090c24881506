//! Measures and pads text in a terminal's columns, of which a character may take two or none.

use unicode_width::UnicodeWidthStr;

/// What parts two cells of a row, and the columns that it takes.
pub const SPACER: &str = "  ";
pub const SPACING: usize = SPACER.len();

pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// The width of the widest text; 0 if there is none.
pub fn max_width(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    let widths = texts.into_iter().map(|text| width(text.as_ref()));
    widths.max().unwrap_or(0)
}

/// Pads `text` to `columns`. Wider text is left as it is.
pub fn align_left(text: &str, columns: usize) -> String {
    text.to_owned() + &padding(text, columns)
}

/// As [`align_left`], with the padding first.
pub fn align_right(text: &str, columns: usize) -> String {
    padding(text, columns) + text
}

fn padding(text: &str, columns: usize) -> String {
    " ".repeat(columns.saturating_sub(width(text)))
}
