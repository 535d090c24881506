//! NumPy: one array in an `.npy` file, or several in an `.npz` archive.

mod dict;
mod header;

use std::sync::Arc;

use super::LONE_TENSOR;
use super::tally::Tally;
use crate::catalog::{Dtype, Storage, element_count};
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::Result;
use crate::store::{Member, Reader, Store};
use crate::view;
pub(super) use header::{Header, MAGIC};

const ARRAY_SUFFIX: &str = ".npy";
/// Little-endian, big-endian, not applicable, and native.
const BYTE_ORDERS: [char; 4] = ['<', '>', '|', '='];
/// Text is stored as UTF-32, and its type code counts characters.
const BYTES_PER_CHARACTER: u64 = 4;

/// Reads an `.npy` file.
pub(super) fn read_array(store: &Arc<dyn Store>) -> Result<Contents> {
    let header = Header::read(store, &mut Reader::new(store, 0))?;
    let mut contents = Contents::default();
    add_array(
        LONE_TENSOR,
        &header,
        store,
        &mut contents,
        &mut Tally::default(),
    )?;
    Ok(contents)
}

/// Whether a ZIP archive is an `.npz`.
pub(super) fn holds_arrays(members: &[Arc<Member>]) -> bool {
    members
        .iter()
        .any(|member| member.path.ends_with(ARRAY_SUFFIX))
}

/// Reads an `.npz` archive.
pub(super) fn read_archive(members: &[Arc<Member>]) -> Result<Contents> {
    let mut contents = Contents::default();
    let mut tally = Tally::default();
    for member in members {
        let store: Arc<dyn Store> = member.clone();
        if let Some(name) = member.path.strip_suffix(ARRAY_SUFFIX) {
            let mut stream = member.stream()?;
            Header::read(&store, &mut stream)
                .and_then(|header| add_array(name, &header, &store, &mut contents, &mut tally))
                .map_err(|error| error.in_file(store.name()))?;
        } else {
            // `np.load` hands any other member over as its bytes.
            let as_bytes = Header {
                descr: "|u1".to_owned(),
                fortran_order: false,
                shape: vec![store.len()],
                data_offset: 0,
            };
            add_array(&member.path, &as_bytes, &store, &mut contents, &mut tally)?;
        }
    }
    Ok(contents)
}

/// Adds the array that `header` describes. Its data has to be the last thing in `store`.
fn add_array(
    name: &str,
    header: &Header,
    store: &Arc<dyn Store>,
    contents: &mut Contents,
    tally: &mut Tally,
) -> Result<()> {
    let tensor = array(name, header, store)?;
    tally.count_tensor(&tensor)?;
    let end = header.data_offset + tensor.descriptor.bytes();
    contents.note_trailing(store.as_ref(), end);
    contents.tensors.push(tensor);
    Ok(())
}

/// The array that `header` describes.
pub(super) fn array(name: &str, header: &Header, store: &Arc<dyn Store>) -> Result<Tensor> {
    let code = header
        .descr
        .strip_prefix(BYTE_ORDERS)
        .unwrap_or(&header.descr);
    match numeric_dtype(code) {
        Some(dtype) => numeric_array(name, dtype, header, store),
        None => opaque_array(name, code, header, store),
    }
}

/// A type code is a kind and a size in bytes.
fn numeric_dtype(code: &str) -> Option<Dtype> {
    let dtype = match code {
        "b1" => Dtype::Bool,
        "u1" => Dtype::U8,
        "u2" => Dtype::U16,
        "u4" => Dtype::U32,
        "u8" => Dtype::U64,
        "i1" => Dtype::I8,
        "i2" => Dtype::I16,
        "i4" => Dtype::I32,
        "i8" => Dtype::I64,
        "f2" => Dtype::F16,
        "f4" => Dtype::F32,
        "f8" => Dtype::F64,
        "c8" => Dtype::C64,
        "c16" => Dtype::C128,
        _ => return None,
    };
    Some(dtype)
}

/// An array of `dtype`. Of the header's `descr`, only the byte order counts.
pub(super) fn numeric_array(
    name: &str,
    dtype: Dtype,
    header: &Header,
    store: &Arc<dyn Store>,
) -> Result<Tensor> {
    let shape = &header.shape;
    let length = element_count(shape)? * dtype.size() as u64;
    store.require(header.data_offset + length)?;
    let storage = Storage::new(store.name(), header.data_offset, length);
    let mut tensor = Tensor::stored(name, dtype, shape, storage, store)?;
    if let Content::Values(values) = &mut tensor.content {
        if header.descr.starts_with('>') {
            *values = view::byte_swapped(values.clone());
        }
        if header.fortran_order {
            *values = view::strided(values.clone(), 0, shape, &column_major(shape));
        }
    }
    Ok(tensor)
}

/// The strides of an array whose first axis varies fastest.
fn column_major(shape: &[u64]) -> Vec<u64> {
    (0..shape.len())
        .map(|axis| shape[..axis].iter().product())
        .collect()
}

/// Strings, records and pickled objects are bytes to us, up to the end of the store.
fn opaque_array(name: &str, code: &str, header: &Header, store: &Arc<dyn Store>) -> Result<Tensor> {
    let start = header.data_offset;
    let elements = element_count(&header.shape)?;
    let least_length = item_size(code).unwrap_or(0).saturating_mul(elements);
    store.require(start.saturating_add(least_length))?;

    // The dtype's name tells one layout from another.
    let order = if header.fortran_order { ":fortran" } else { "" };
    let dtype = Dtype::Encoded(format!("numpy:{}{order}", header.descr).into());
    let storage = Storage::new(store.name(), start, store.len() - start);
    Tensor::stored(name, dtype, &header.shape, storage, store)
}

/// The bytes in one element, if its type code says.
fn item_size(code: &str) -> Option<u64> {
    let (kind, size) = code.split_at_checked(1)?;
    let size: u64 = size.parse().ok()?;
    match kind {
        // Objects are pickled, whatever the size of a pointer to one.
        "O" => None,
        "U" => Some(size.saturating_mul(BYTES_PER_CHARACTER)),
        _ => Some(size),
    }
}
