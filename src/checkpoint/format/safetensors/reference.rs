//! What the `safetensors` crate says of a header. It is the format's reference implementation, and
//! the Python package that loaders use is built on it.
//!
//! It is given each tensor's dtype, shape and offsets. It is not given the JSON, of which it would
//! make a second and much larger copy. An entry with any other field is parsed here as it would be there.

use std::collections::BTreeMap;

use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde::de::value::{self, StrDeserializer};

use super::range_of;
use crate::catalog::TensorDescriptor;
use crate::checkpoint::Tensor;

/// `dtype`, `shape` and `data_offsets`.
const REQUIRED_FIELDS: usize = 3;
/// Stands for every name. It is not empty, because the crate compares the names, and with AVX-512
/// glibc's `memcmp` is very slow on the dangling pointer of an empty `String`.
const ANY_NAME: &str = "_";
/// How many tensors the crate is asked about at once, so that its copies of them stay in the cache.
pub(super) const BATCH_TENSORS: usize = 512;

/// A header, declared as the crate declares it. To flatten, serde decodes every value, even one that
/// is then ignored. That fails on a number out of range, half of a surrogate pair, or deep nesting.
#[derive(Deserialize)]
struct Header {
    #[serde(flatten)]
    _entries: BTreeMap<String, IgnoredAny>,
}

/// Why the crate refuses the other fields of an entry whose required fields are valid.
pub(super) fn rejection_of_extra_fields(entry: &str) -> Option<String> {
    // Each field has a colon, so the usual entry is not parsed again.
    if entry.bytes().filter(|&byte| byte == b':').count() <= REQUIRED_FIELDS {
        return None;
    }
    let header = format!(r#"{{"":{entry}}}"#);
    let error = serde_json::from_str::<Header>(&header).err()?;
    // The position is not one in the file.
    let position = format!(" at line {} column {}", error.line(), error.column());
    Some(error.to_string().replace(&position, ""))
}

/// The crate's dtype of this name, if it has one.
pub(super) fn dtype_named(name: &str) -> Option<Dtype> {
    Dtype::deserialize(StrDeserializer::<value::Error>::new(name)).ok()
}

/// Why the crate refuses a header with these tensors, which have to be in the order of their data.
pub(super) fn rejection(tensors: &[Tensor], data_start: u64) -> Option<SafeTensorError> {
    let mut batch_start = data_start;
    for batch in tensors.chunks(BATCH_TENSORS) {
        // The crate wants its own copy of every name, and validation uses them only to word an error.
        // So it gets them only once there is an error to word.
        let goes_back = range_of(&batch[0]).start < batch_start;
        if goes_back || validate(batch, batch_start, |_| ANY_NAME.to_owned()).is_err() {
            return validate(tensors, data_start, |tensor| tensor.name().to_owned()).err();
        }
        batch_start = range_of(batch.last()?).end;
    }
    None
}

fn validate(
    tensors: &[Tensor],
    data_start: u64,
    name_of: fn(&Tensor) -> String,
) -> Result<(), SafeTensorError> {
    let mut entries = Vec::with_capacity(tensors.len());
    for tensor in tensors {
        let Some(info) = tensor_info(&tensor.descriptor, data_start) else {
            // The file is too large for the crate on this machine, which is no fault of the file's.
            return Ok(());
        };
        entries.push((name_of(tensor), info));
    }
    Metadata::new(None, entries)?;
    Ok(())
}

/// A stored tensor's entry, as the crate has it. `None` if a number in it does not fit a `usize`.
fn tensor_info(descriptor: &TensorDescriptor, data_start: u64) -> Option<TensorInfo> {
    let storage = descriptor.storage()?;
    let start = usize::try_from(storage.offset - data_start).ok()?;
    let length = usize::try_from(storage.length).ok()?;
    let data_offsets = (start, start.checked_add(length)?);

    let Some(dtype) = dtype_named(descriptor.dtype().name()) else {
        // A newer loader may know this dtype. As plain bytes, the tensor still has its offsets checked.
        return Some(TensorInfo {
            dtype: Dtype::U8,
            shape: vec![length],
            data_offsets,
        });
    };
    let mut shape = Vec::with_capacity(descriptor.shape().len());
    for &len in descriptor.shape() {
        shape.push(usize::try_from(len).ok()?);
    }
    Some(TensorInfo {
        dtype,
        shape,
        data_offsets,
    })
}
