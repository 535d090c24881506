//! A list as one metadata value. A long one, such as a vocabulary, is summarised and still compared.

use twox_hash::XxHash3_128;

/// The longest list that is written out in full.
const MAX_ITEMS_IN_FULL: usize = 64;
/// How many items of a longer list follow its length and hash.
const ITEMS_IN_PREVIEW: usize = 3;

/// Takes a list item by item, in memory that does not grow with it.
#[derive(Default)]
pub(super) struct ListSummary {
    first_items: Vec<String>,
    count: usize,
    digest: XxHash3_128,
}

impl ListSummary {
    pub fn push(&mut self, item: String) {
        self.digest.write(item.as_bytes());
        self.digest.write(b"\n");
        self.count += 1;
        if self.count <= MAX_ITEMS_IN_FULL {
            self.first_items.push(item);
        }
    }

    pub fn finish(self) -> String {
        if self.count <= MAX_ITEMS_IN_FULL {
            return format!("[{}]", self.first_items.join(", "));
        }
        let hash = self.digest.finish_128() as u64;
        let preview = self.first_items[..ITEMS_IN_PREVIEW].join(", ");
        format!("{} items, hash {hash:016x}: [{preview}, …]", self.count)
    }
}
