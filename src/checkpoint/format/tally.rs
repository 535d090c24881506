//! Limits on what one file may list. A few bytes of a header can make a tensor or a metadata key, and
//! each then takes up to two kilobytes until the report is written.
//!
//! Two files at these limits compare within 1 GB. The tensors of a safetensors file are not counted:
//! a file may have a million, and then takes more.

use crate::checkpoint::Tensor;
use crate::error::{Error, Result};

/// Tensors and metadata values together.
const MAX_ITEMS: usize = 200_000;
/// Names, dtypes, shapes and metadata together.
const MAX_TEXT_BYTES: usize = 24 << 20;
/// A report diffs metadata by lines, and takes over a hundred bytes for each.
const MAX_METADATA_LINES: usize = 500_000;
/// As long as the name of a ZIP archive's member can be.
const MAX_NAME_BYTES: usize = 64 << 10;

/// What a reader has listed so far. It counts each item as it makes it.
#[derive(Default)]
pub(super) struct Tally {
    items: usize,
    text_bytes: usize,
    metadata_lines: usize,
}

impl Tally {
    pub fn count_tensor(&mut self, tensor: &Tensor) -> Result<()> {
        self.count_text(tensor.dtype().name().len())?;
        self.count_record(tensor.name(), tensor.shape())
    }

    /// Counts a tensor that is yet to be made.
    pub fn count_record(&mut self, name: &str, shape: &[u64]) -> Result<()> {
        self.count_item()?;
        self.count_text(name.len() + size_of_val(shape))
    }

    pub fn count_metadata(&mut self, key: &str, value: &str) -> Result<()> {
        self.count_item()?;
        check_name(key)?;
        self.count_text(key.len() + value.len())?;
        self.metadata_lines += value.matches(['\n', '\r']).count();
        if self.metadata_lines > MAX_METADATA_LINES {
            return Err(Error::limit(format!(
                "its metadata is past the limit of {MAX_METADATA_LINES} lines"
            )));
        }
        Ok(())
    }

    fn count_item(&mut self) -> Result<()> {
        self.items += 1;
        check_items(self.items)
    }

    fn count_text(&mut self, bytes: usize) -> Result<()> {
        self.text_bytes += bytes;
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(Error::limit(format!(
                "its names, shapes and metadata are past the limit of {} MiB",
                MAX_TEXT_BYTES >> 20
            )));
        }
        Ok(())
    }
}

/// Checks a number of tensors and metadata values.
pub(super) fn check_items(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        return Err(Error::limit(format!(
            "it is past the limit of {MAX_ITEMS} tensors and metadata values in one file"
        )));
    }
    Ok(())
}

/// Checks a tensor's name or a metadata key, before it is copied or put in a message.
pub(super) fn check_name(name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Error::limit(format!(
            "a name of {} bytes is past the limit of 64 KiB",
            name.len()
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tensors_and_metadata_share_one_limit() {
        let mut tally = Tally::default();
        for _ in 0..MAX_ITEMS {
            tally.count_record("w", &[]).unwrap();
        }
        assert!(tally.count_metadata("key", "value").is_err());
    }

    #[test]
    fn lines_of_metadata_are_limited() {
        let lines = "\n".repeat(MAX_METADATA_LINES + 1);
        assert!(Tally::default().count_metadata("a", &lines).is_err());
    }

    #[test]
    fn text_is_limited_in_total() {
        let half = "x".repeat(MAX_TEXT_BYTES / 2);
        let mut tally = Tally::default();
        tally.count_record(&half, &[]).unwrap();
        assert!(tally.count_metadata("b", &half).is_err());
    }
}
