//! Values as TOML writes them. Whatever a text holds, it stays text: in the file, and in a log that shows it.

use crate::text::{Decimal, PERCENT_PLACES, is_unsafe, opens_command};

/// The shares that read well as a percentage: from 0.0001% to 999%.
const PERCENT_EXPONENTS: std::ops::Range<i32> = -6..1;

pub(super) fn string(text: &str) -> String {
    let needs_escape =
        |(offset, character): (usize, char)| is_unsafe(character) || opens_command(&text[offset..]);
    // A regex is easier to read without doubled backslashes.
    if text.contains(['\\', '"']) && !text.contains('\'') && !text.char_indices().any(needs_escape)
    {
        return format!("'{text}'");
    }
    let mut quoted = String::from('"');
    for (offset, character) in text.char_indices() {
        if needs_escape((offset, character)) {
            quoted += &format!("\\u{:04X}", u32::from(character));
            continue;
        }
        if matches!(character, '\\' | '"') {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    quoted + "\""
}

/// A relative limit, with every digit that it has.
pub(super) fn share(value: f64) -> String {
    match percentage(value) {
        Some(percentage) => string(&percentage),
        None => format!("{value:e}"),
    }
}

/// `None` where a percentage would be hard to read.
pub(crate) fn percentage(share: f64) -> Option<String> {
    let share = Decimal::of(share)?;
    if !PERCENT_EXPONENTS.contains(&share.exponent) {
        return None;
    }
    let percent: f64 = share.shifted(PERCENT_PLACES).parse().ok()?;
    Some(format!("{percent}%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_read_back_as_it_was() {
        for text in [
            "a\"b",
            r"a\.b",
            "it's \\",
            "a\nb\r\0\x7f\u{202e}",
            "##[error]",
            "'''",
            "层",
        ] {
            let quoted = string(text);
            let table: toml::Table = format!("key = {quoted}").parse().unwrap();
            assert_eq!(table["key"].as_str(), Some(text));
            assert!(
                !quoted.contains(is_unsafe) && !quoted.contains("##["),
                "{quoted}"
            );
        }
    }

    #[test]
    fn a_share_is_a_percentage_where_that_reads_well() {
        let written = [0.07, 0.00015, 2.1, 1.5e-7, 12.0].map(share);
        assert_eq!(
            written,
            ["\"7%\"", "\"0.015%\"", "\"210%\"", "1.5e-7", "1.2e1"]
        );
    }
}
