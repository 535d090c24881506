//! A list as one metadata value. A long one, such as a vocabulary, is summarised and still compared.

use twox_hash::XxHash3_128;

const MOST_ITEMS: usize = 64;
const SHOWN: usize = 3;

#[derive(Default)]
pub(super) struct Summary {
    first: Vec<String>,
    count: usize,
    digest: XxHash3_128,
}

impl Summary {
    pub fn push(&mut self, item: String) {
        self.digest.write(item.as_bytes());
        self.digest.write(b"\n");
        self.count += 1;
        if self.count <= MOST_ITEMS {
            self.first.push(item);
        }
    }

    pub fn finish(self) -> String {
        match self.count {
            ..=MOST_ITEMS => format!("[{}]", self.first.join(", ")),
            count => format!(
                "{count} items, hash {:016x}: [{}, …]",
                self.digest.finish_128() as u64,
                self.first[..SHOWN].join(", ")
            ),
        }
    }
}

pub(super) fn summarized(items: impl Iterator<Item = String>) -> String {
    let mut summary = Summary::default();
    items.for_each(|item| summary.push(item));
    summary.finish()
}
