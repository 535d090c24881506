//! Counts, lists and long texts, as messages word them.

use std::borrow::Cow;

/// The most characters of one item in a list, so that a huge name cannot flood a message.
const MAX_ITEM_CHARACTERS: usize = 200;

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

/// The first `most` items, and how many more there are.
pub(crate) fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = items
        .iter()
        .take(most)
        .map(|item| abridge(item.as_ref(), MAX_ITEM_CHARACTERS))
        .collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
