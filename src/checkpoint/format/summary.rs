//! Metadata values of bounded length. A long list, such as a vocabulary, or a long text is summarised,
//! and still compared.

use twox_hash::XxHash3_128;

/// The longest list that is written out in full.
const MAX_ITEMS_IN_FULL: usize = 64;
/// How many items of a longer list follow its length and hash.
const ITEMS_IN_PREVIEW: usize = 3;
/// The longest text that is kept in full, be it one value or the items of a list.
pub(super) const MAX_BYTES_IN_FULL: usize = 4 << 20;

/// Bytes as their length and hash.
pub(super) fn of_bytes(bytes: &[u8]) -> String {
    format!(
        "<{} bytes, {:032x}>",
        bytes.len(),
        XxHash3_128::oneshot(bytes)
    )
}

/// A text in full or, if it is too long, as its length and hash.
pub(super) fn of_text(text: &str) -> String {
    if text.len() > MAX_BYTES_IN_FULL {
        return of_bytes(text.as_bytes());
    }
    text.to_owned()
}

/// Takes a list item by item, in memory that does not grow with it.
#[derive(Default)]
pub(super) struct ListSummary {
    first_items: Vec<String>,
    count: usize,
    bytes: usize,
    digest: XxHash3_128,
}

impl ListSummary {
    pub fn push(&mut self, item: String) {
        self.digest.write(item.as_bytes());
        self.digest.write(b"\n");
        self.count += 1;
        self.bytes += item.len();
        if self.is_short() {
            self.first_items.push(item);
        }
    }

    pub fn finish(mut self) -> String {
        if self.is_short() {
            return format!("[{}]", self.first_items.join(", "));
        }
        let hash = self.digest.finish_128() as u64;
        self.first_items.truncate(ITEMS_IN_PREVIEW);
        let preview = self.first_items.join(", ");
        format!("{} items, hash {hash:016x}: [{preview}, …]", self.count)
    }

    fn is_short(&self) -> bool {
        self.count <= MAX_ITEMS_IN_FULL && self.bytes <= MAX_BYTES_IN_FULL
    }
}
