//! Limits on how much a small file may stand for. A pickle can name one value many times, and views
//! can repeat a storage, so neither is bounded by the file's size.

use super::pickle::{self, Id, Pickle};
use super::spelling;
use crate::checkpoint::Tensor;
use crate::error::{Error, Result};

/// What any pickle may unfold to, however small it is.
const BASE_UNFOLDED_BYTES: u64 = 4 << 20;
/// Beyond that, it may unfold to this many times its size.
const MAX_UNFOLDING_RATIO: u64 = 64;
/// The most that its size can add to the base.
const MAX_EXTRA_UNFOLDED_BYTES: u64 = 1 << 30;
/// Added to every charge, so that empty values cannot be repeated for free.
const OVERHEAD_BYTES: u64 = 32;
/// What a tensor is charged, besides its name.
pub(super) const TENSOR_BYTES: usize = 256;

/// A file is refused if its tensors take more than both this many bytes, and this many times its size.
const MAX_EXPANDED_BYTES: u64 = 4 << 30;
const MAX_EXPANSION_RATIO: u64 = 1000;

/// The bytes of names and values that a pickle may still unfold to.
pub(super) struct Budget {
    remaining: u64,
    /// The memory that the pickle's values take.
    held_by_pickle: usize,
    /// The memory that copies of its arrays take.
    pub held_by_arrays: usize,
}

impl Budget {
    pub fn for_pickle(pickle: &Pickle) -> Self {
        let extra = (pickle.len * MAX_UNFOLDING_RATIO).min(MAX_EXTRA_UNFOLDED_BYTES);
        Self {
            remaining: BASE_UNFOLDED_BYTES + extra,
            held_by_pickle: pickle.held_bytes,
            held_by_arrays: 0,
        }
    }

    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        let cost = bytes as u64 + OVERHEAD_BYTES;
        if cost > self.remaining {
            return Err(Error::limit(
                "the pickle names the same values so often that it unfolds past the limit of 64 times its size",
            ));
        }
        self.remaining -= cost;
        Ok(())
    }

    /// Charges for an array's data, which stays in memory.
    pub fn hold(&mut self, bytes: usize) -> Result<()> {
        self.charge(bytes)?;
        self.held_by_arrays += bytes;
        pickle::check_held(self.held_by_pickle + self.held_by_arrays)
    }

    /// A value's [`spelling`], if it has one.
    pub fn spell(&mut self, pickle: &Pickle, id: Id) -> Result<Option<String>> {
        let spelling = spelling::spell(pickle, id);
        self.charge(spelling.cost)?;
        Ok(spelling.text)
    }
}

/// Fails if the tensors of a file of `file_len` bytes repeat its storages too often.
pub(super) fn check_expansion<'a>(
    tensors: impl IntoIterator<Item = &'a Tensor>,
    file_len: u64,
) -> Result<()> {
    let bytes = tensors
        .into_iter()
        .map(|tensor| tensor.descriptor.bytes())
        .fold(0, u64::saturating_add);
    if bytes > MAX_EXPANDED_BYTES && bytes > file_len.saturating_mul(MAX_EXPANSION_RATIO) {
        return Err(Error::limit(format!(
            "its views expand to {bytes} bytes, past the limit of 4 GiB or 1000 times the file's size"
        )));
    }
    Ok(())
}
