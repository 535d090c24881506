//! The memory that a pickle takes. One byte of it can make a value, and an archive can hold those bytes
//! at a thousand to one, so neither size says.

use super::{Call, Id, Value};
use crate::error::{Error, Result};

/// Enough for 150,000 tensors. With a `Vec`'s spare capacity and the tensors that are made from it, two
/// such pickles fit in 1 GB.
pub(super) const MAX_HELD_BYTES: usize = 200 << 20;
/// What an allocator adds to a block, or rounds a small one up to.
const ALLOCATION_BYTES: usize = 24;
/// An item of a list, a dict or the stack, with as much again for spare capacity.
pub(super) const ITEM_BYTES: usize = 2 * size_of::<Id>();
/// An open mark, likewise.
pub(super) const MARK_BYTES: usize = 2 * size_of::<usize>();
/// An entry of the memo, in a table that is half empty and being moved to a larger one.
pub(super) const MEMO_ENTRY_BYTES: usize = 3 * size_of::<(u32, Id)>();

pub(in crate::checkpoint::format::torch) fn check_held(bytes: usize) -> Result<()> {
    if bytes > MAX_HELD_BYTES {
        return Err(Error::limit(format!(
            "the pickle's values are past the limit of {} MiB of memory",
            MAX_HELD_BYTES >> 20
        )));
    }
    Ok(())
}

/// What a new value takes, without the values that it refers to.
pub(super) fn size_of_value(value: &Value) -> usize {
    let allocated = match value {
        Value::None | Value::Bool(_) | Value::Int(_) | Value::Float(_) => 0,
        Value::Persistent(_) | Value::Condensed(_) => 0,
        Value::Text(text) | Value::Global(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(ids) | Value::Dict(ids) => ids.capacity() * size_of::<Id>(),
        Value::Call(_) => size_of::<Call>(),
    };
    size_of::<Value>() + size_of_block(allocated)
}

/// What it takes to put `count` items into a list or a dict. They may be its first.
pub(super) fn size_of_items(count: usize) -> usize {
    size_of_block(count * ITEM_BYTES)
}

fn size_of_block(bytes: usize) -> usize {
    if bytes == 0 {
        0
    } else {
        bytes + ALLOCATION_BYTES
    }
}
