//! NumPy: one array in an `.npy` file, or several in an `.npz` archive.

use std::io::Read;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Content, Contents, LONE_TENSOR, Tensor};
use crate::catalog::{Dtype, Storage, element_count};
use crate::error::{Error, Result};
use crate::store::{Member, Reader, Store};
use crate::view;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER: u64 = 1 << 20;

pub(super) fn read_array(store: &Arc<dyn Store>) -> Result<Contents> {
    let mut contents = Contents::default();
    add_array(LONE_TENSOR, store, Reader::new(store, 0), &mut contents)?;
    Ok(contents)
}

pub(super) fn read_archive(members: &[Arc<Member>]) -> Result<Contents> {
    let mut contents = Contents::default();
    for member in members {
        let store: Arc<dyn Store> = member.clone();
        match member.path.strip_suffix(".npy") {
            Some(name) => add_array(name, &store, member.stream()?, &mut contents)
                .map_err(|error| error.in_file(store.name()))?,
            // `np.load` hands any other member over as its bytes.
            None => add(
                &member.path,
                ("|u1", false, &[store.len()]),
                &store,
                0,
                &mut contents,
            )?,
        }
    }
    Ok(contents)
}

/// The header's text, and where the data starts.
fn header(store: &Arc<dyn Store>, mut stream: impl Read) -> Result<(String, u64)> {
    let mut at = 0;
    let mut next = |count: u64| {
        at += count;
        store.require(at)?;
        let mut bytes = vec![0; count as usize];
        stream.read_exact(&mut bytes).map_err(|error| {
            error
                .downcast()
                .unwrap_or_else(|error| Error::invalid(format!("bad header: {error}")))
        })?;
        Ok::<_, Error>(bytes)
    };
    let length = match next(8)?.strip_prefix(MAGIC) {
        Some([1, _]) => next(2)?,
        Some([2 | 3, _]) => next(4)?,
        _ => return Err(Error::invalid("not an .npy array of version 1, 2 or 3")),
    };
    let length = length
        .iter()
        .rev()
        .fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > MAX_HEADER {
        return Err(Error::limit(format!(
            "an .npy header of {length} bytes is past the limit of 1 MiB"
        )));
    }
    Ok((String::from_utf8_lossy(&next(length)?).into_owned(), at))
}

/// The header is a Python dict with these three keys and no others.
fn fields(header: &str) -> Option<(&str, bool, Vec<u64>)> {
    static FIELDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"descr['"] *: *(?:['"]([!-&(-~]+?)['"]|(\[.*\]))"#,
            r#"fortran_order['"] *: *(True|False)"#,
            r#"shape['"] *: *\(([0-9, L]*)\)"#,
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid regex"))
    });
    let [descr, order, shape] = FIELDS.each_ref().map(|field| {
        Some(
            field
                .captures(header)?
                .iter()
                .skip(1)
                .flatten()
                .next()?
                .as_str(),
        )
    });
    let lengths = shape?
        .split(',')
        .map(|len| len.trim_matches([' ', 'L']))
        .filter(|len| !len.is_empty());
    Some((
        descr?,
        order? == "True",
        lengths.map(|len| len.parse().ok()).collect::<Option<_>>()?,
    ))
}

fn dtype(code: &str) -> Option<Dtype> {
    use Dtype::*;
    let codes = [
        "b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16",
    ];
    codes
        .into_iter()
        .zip([
            Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, C64, C128,
        ])
        .find_map(|(known, dtype)| (known == code).then_some(dtype))
}

fn add_array(
    name: &str,
    store: &Arc<dyn Store>,
    stream: impl Read,
    contents: &mut Contents,
) -> Result<()> {
    let (text, start) = header(store, stream)?;
    let (descr, fortran, shape) = fields(&text)
        .ok_or_else(|| Error::invalid("bad .npy header: it lacks descr, fortran_order or shape"))?;
    add(name, (descr, fortran, &shape), store, start, contents)
}

/// Adds the array that lies from `start` to the store's end, given its `descr`, order and shape.
pub(super) fn add(
    name: &str,
    (descr, fortran, shape): (&str, bool, &[u64]),
    store: &Arc<dyn Store>,
    start: u64,
    contents: &mut Contents,
) -> Result<()> {
    let (elements, code) = (
        element_count(shape)?,
        descr.trim_start_matches(['<', '>', '|', '=']),
    );
    let Some(dtype) = dtype(code) else {
        // Strings, records and pickled objects are bytes to us. The name tells one layout from another.
        let item = code
            .get(1..)
            .and_then(|size| size.parse::<u64>().ok())
            .filter(|_| !code.starts_with('O'));
        store.require(
            start.saturating_add(
                item.unwrap_or(0)
                    .saturating_mul(elements)
                    .saturating_mul(if code.starts_with('U') { 4 } else { 1 }),
            ),
        )?;
        let dtype = Dtype::Encoded(
            format!("numpy:{descr}{}", if fortran { ":fortran" } else { "" }).into(),
        );
        contents.tensors.push(Tensor::stored(
            name,
            dtype,
            shape,
            Storage::new(store.name(), start, store.len() - start),
            store,
        )?);
        return Ok(());
    };
    let length = elements * dtype.size() as u64;
    store.require(start + length)?;
    contents.note_trailing(store.as_ref(), start + length);
    let mut tensor = Tensor::stored(
        name,
        dtype,
        shape,
        Storage::new(store.name(), start, length),
        store,
    )?;
    if let Content::Values(values) = &mut tensor.content {
        if descr.starts_with('>') {
            *values = view::byte_swapped(values.clone());
        }
        if fortran {
            let strides: Vec<u64> = (0..shape.len())
                .map(|axis| shape[..axis].iter().product())
                .collect();
            *values = view::strided(values.clone(), 0, shape, &strides);
        }
    }
    contents.tensors.push(tensor);
    Ok(())
}
