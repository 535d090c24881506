//! GGUF, versions 2 and 3: typed metadata, tensor records, and aligned data.

mod blocks;
mod dequantize;
mod fields;
mod header;
mod layout;
mod scales;
mod split;
#[cfg(test)]
mod tests;
mod tokens;
mod types;

use std::ops::Range;
use std::sync::Arc;

use crate::catalog::{Dtype, Storage, element_count};
use crate::checkpoint::contents::Split;
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::{Error, Result};
use crate::store::Store;
use header::{Header, Record};
pub(crate) use scales::apply_gguf_scales;
pub(crate) use split::{check_gguf_parts, read_as_gguf_parts};
pub(crate) use tokens::gguf_tokens;
use types::GgmlType;

pub(super) const MAGIC: &[u8] = b"GGUF";

pub(super) fn read(store: &Arc<dyn Store>) -> Result<Contents> {
    let header = Header::read(store)?;
    let mut contents = Contents::default();

    let covered_end = add_tensors(&header, store, &mut contents)?;
    // A file whose tensors have no data need not have the padding that would lead up to it.
    store.require(covered_end)?;
    let data_end = covered_end.max(header.data_start);
    contents.note_trailing(store.as_ref(), data_end.next_multiple_of(header.alignment));

    let misplaced = layout::first_misplaced(&header);
    for fault in header.metadata.faults.iter().chain(&misplaced) {
        contents
            .malformed
            .push(format!("{}: {fault}", store.name()));
    }

    contents.metadata = header.metadata.values;
    contents.gguf = Some(Split::take_from(&mut contents.metadata));
    for key in contents.metadata.keys() {
        let type_name = &header.metadata.type_names[key];
        contents.metadata_types.record(key, type_name);
    }
    Ok(contents)
}

/// Adds a tensor for each record. Returns where the last one's data ends, or 0 if none has any.
fn add_tensors(header: &Header, store: &Arc<dyn Store>, contents: &mut Contents) -> Result<u64> {
    let mut covered_end = 0;
    let mut previous_name = "";
    let records = header.records_in_data_order();
    for (index, record) in records.iter().enumerate() {
        let start = header.start_of(record);
        let next_start = match records.get(index + 1) {
            Some(next) => header.start_of(next),
            None => store.len(),
        };
        let tensor = match GgmlType::with_id(record.type_id) {
            Some(ggml_type) => tensor_of_known_type(record, ggml_type, start, store),
            None => tensor_of_unknown_type(record, start..next_start, store),
        };
        let tensor = tensor.map_err(|error| error.of_tensor(&record.name))?;

        let length = tensor.descriptor.bytes();
        if length > 0 {
            if start < covered_end {
                let cause = format!("its data overlaps that of \"{previous_name}\"");
                return Err(Error::invalid(cause).of_tensor(&record.name));
            }
            covered_end = start + length;
            previous_name = &record.name;
        }
        contents.tensors.push(tensor);
    }
    Ok(covered_end)
}

fn tensor_of_known_type(
    record: &Record,
    ggml_type: &'static GgmlType,
    start: u64,
    store: &Arc<dyn Store>,
) -> Result<Tensor> {
    let dtype = Dtype::from_name(ggml_type.name);
    let storage = Storage::new(store.name(), start, ggml_type.bytes_for(&record.shape)?);
    let mut tensor = Tensor::stored(&record.name, dtype, &record.shape, storage, store)?;
    if let Content::Bytes(bytes) = &tensor.content
        && let Some(values) = dequantize::values(ggml_type, bytes.clone())
    {
        tensor.content = Content::Values(values);
    }
    Ok(tensor)
}

/// A type that we have never heard of takes all the `room` up to the next tensor.
fn tensor_of_unknown_type(
    record: &Record,
    room: Range<u64>,
    store: &Arc<dyn Store>,
) -> Result<Tensor> {
    // Whatever the type, any elements take at least one byte.
    let least_length = element_count(&record.shape)?.min(1);
    store.require(room.start.saturating_add(least_length))?;

    let dtype = Dtype::Encoded(format!("GGML_TYPE_{}", record.type_id).into());
    let length = room.end.saturating_sub(room.start);
    let storage = Storage::new(store.name(), room.start, length);
    Tensor::stored(&record.name, dtype, &record.shape, storage, store)
}
