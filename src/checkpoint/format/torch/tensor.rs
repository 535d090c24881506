//! The calls with which torch rebuilds a tensor, read as a view of its storage.

use std::ops::Range;
use std::sync::Arc;

use super::pickle::{Call, Id, Pickle, Value};
use crate::catalog::{Dtype, Storage, TensorDescriptor, element_count};
use crate::checkpoint::{Content, Tensor};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::view;

/// A storage class without its `Storage`, the dtype's name in torch, and ours.
const DTYPES: [(&str, &str, Dtype); 20] = [
    ("Float", "float32", Dtype::F32),
    ("BFloat16", "bfloat16", Dtype::BF16),
    ("Half", "float16", Dtype::F16),
    ("Double", "float64", Dtype::F64),
    ("Long", "int64", Dtype::I64),
    ("Int", "int32", Dtype::I32),
    ("Short", "int16", Dtype::I16),
    ("Char", "int8", Dtype::I8),
    ("Byte", "uint8", Dtype::U8),
    ("Bool", "bool", Dtype::Bool),
    ("ComplexFloat", "complex64", Dtype::C64),
    ("ComplexDouble", "complex128", Dtype::C128),
    ("", "uint16", Dtype::U16),
    ("", "uint32", Dtype::U32),
    ("", "uint64", Dtype::U64),
    ("", "float8_e4m3fn", Dtype::F8E4M3),
    ("", "float8_e5m2", Dtype::F8E5M2),
    ("", "float8_e4m3fnuz", Dtype::F8E4M3Fnuz),
    ("", "float8_e5m2fnuz", Dtype::F8E5M2Fnuz),
    ("", "float8_e8m0fnu", Dtype::F8E8M0),
];

/// A storage, as a persistent id names it.
pub(super) struct StorageRef<'a> {
    pub key: &'a str,
    pub dtype: Dtype,
    pub bytes: u64,
}

impl<'a> StorageRef<'a> {
    pub fn of(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let Value::Persistent(fields) = pickle.get(id) else {
            return None;
        };
        let &[_, class, key, _, count, ref view @ ..] = pickle.list(*fields)? else {
            return None;
        };
        // Before 0.4 a storage could be a view of another; those are not read.
        view.iter()
            .all(|&view| matches!(pickle.get(view), Value::None))
            .then_some(())?;
        let dtype = match pickle
            .global(class)?
            .rsplit('.')
            .next()?
            .strip_suffix("Storage")?
        {
            "QInt32" => Dtype::I32,
            class => DTYPES
                .iter()
                .find(|known| known.0 == class)
                .map_or(Dtype::U8, |known| known.2.clone()),
        };
        Some(Self {
            key: pickle.text(key)?,
            bytes: pickle.number(count)?.checked_mul(dtype.size() as u64)?,
            dtype,
        })
    }
}

/// Where the bytes of each storage are.
pub(super) struct Storages {
    pub places: foldhash::HashMap<String, (Arc<dyn Store>, Range<u64>)>,
    pub big_endian: bool,
}

/// A tensor that we can name and not read.
pub(super) fn unreadable(name: &str, kind: &str, shape: &[u64]) -> Result<Tensor> {
    let descriptor = TensorDescriptor::computed(name, Dtype::Encoded(kind.into()), shape, 0)?;
    Ok(Tensor::new(
        descriptor,
        Content::Unknown(format!("stdiff cannot read a {kind}").into()),
    ))
}

pub(super) fn numbers(pickle: &Pickle, id: Id) -> Option<Vec<u64>> {
    pickle
        .list(id)?
        .iter()
        .take(crate::catalog::MAX_RANK + 1)
        .map(|&item| pickle.number(item))
        .collect()
}

/// The tensor that `call` rebuilds; `None` if it is a call to something else.
/// The attributes that were set on it are added to `attributes`.
pub(super) fn rebuild(
    pickle: &Pickle,
    call: &Call,
    name: &str,
    storages: &Storages,
    attributes: &mut Vec<Id>,
) -> Result<Option<Tensor>> {
    let (mut function, mut arguments) = (call.function, call.arguments);
    // Parameters and subclasses wrap a plain tensor, a few levels deep at most.
    for _ in 0..8 {
        let Some((kind, parts)) = pickle
            .global(function)
            .and_then(|name| name.strip_prefix("torch."))
            .zip(pickle.list(arguments))
        else {
            break;
        };
        let shape_at = |at: usize| {
            parts
                .get(at)
                .and_then(|&id| numbers(pickle, id))
                .unwrap_or_default()
        };
        attributes.extend(
            parts
                .get(3)
                .filter(|_| kind.ends_with("_with_state") || kind.contains("_from_type")),
        );
        match (kind, parts) {
            (
                "_utils._rebuild_tensor"
                | "_utils._rebuild_tensor_v2"
                | "_utils._rebuild_tensor_v3",
                _,
            ) => {
                return strided(pickle, parts, kind.ends_with('3'), name, storages)
                    .map(Some)
                    .map_err(|error| error.of_tensor(name));
            }
            (
                "_utils._rebuild_parameter" | "_utils._rebuild_parameter_with_state",
                &[inner, ..],
            ) => match pickle.get(inner) {
                Value::Call(inner) => (function, arguments) = (inner.function, inner.arguments),
                _ => break,
            },
            (
                "_tensor._rebuild_from_type" | "_tensor._rebuild_from_type_v2",
                &[inner, _, with, ..],
            ) => (function, arguments) = (inner, with),
            ("_utils._rebuild_sparse_tensor", _) => {
                return unreadable(name, "sparse tensor", &[]).map(Some);
            }
            ("_utils._rebuild_qtensor", _) => {
                return unreadable(name, "torch quantized tensor", &shape_at(2)).map(Some);
            }
            ("_utils._rebuild_meta_tensor_no_storage", _) => {
                return unreadable(name, "meta tensor, which has no data", &shape_at(1)).map(Some);
            }
            _ => break,
        }
    }
    Ok(None)
}

fn strided(
    pickle: &Pickle,
    parts: &[Id],
    typed: bool,
    name: &str,
    storages: &Storages,
) -> Result<Tensor> {
    let fields = || {
        let &[storage, offset, shape, strides, ..] = parts else {
            return None;
        };
        let (shape, strides) = (numbers(pickle, shape)?, numbers(pickle, strides)?);
        (shape.len() == strides.len()).then_some((
            StorageRef::of(pickle, storage)?,
            pickle.number(offset)?,
            shape,
            strides,
        ))
    };
    let (storage, offset, shape, strides) = fields().ok_or_else(|| {
        Error::invalid("its storage, offset, shape or strides are not as torch writes them")
    })?;
    let dtype = match parts
        .get(6)
        .and_then(|&id| pickle.global(id))
        .filter(|_| typed)
    {
        Some(named) => match DTYPES
            .iter()
            .find(|known| named.strip_prefix("torch.") == Some(known.1))
        {
            Some(known) => known.2.clone(),
            None if named == "torch.complex32" => {
                return as_bytes(name, named, 4, (offset, shape, strides), &storage, storages);
            }
            None if named == "torch.float4_e2m1fn_x2" => {
                return as_bytes(name, named, 1, (offset, shape, strides), &storage, storages);
            }
            None => return unreadable(name, named, &shape),
        },
        None => storage.dtype.clone(),
    };
    let size = dtype.size() as u64;
    let (store, span) = locate(size, (offset, &shape, &strides), &storage, storages)?;
    let (elements, mut values) = (
        element_count(&shape)?,
        view::stored(store.clone(), span.clone(), &dtype),
    );
    if storages.big_endian {
        values = view::byte_swapped(values);
    }
    let flags = parts
        .last()
        .filter(|_| parts.len() > 6)
        .map(|&id| pickle.get(id));
    let flag = |flag: &str| matches!(flags, Some(Value::Dict(entries)) if entries.chunks_exact(2).any(|entry| pickle.text(entry[0]) == Some(flag) && matches!(pickle.get(entry[1]), Value::Bool(true))));
    let (negated, conjugated) = (flag("neg"), flag("conj") && dtype.is_complex());
    if negated && (dtype.is_integer() || size == 1) {
        return unreadable(name, "lazily negated tensor of this dtype", &shape);
    }
    if negated || conjugated {
        let (size, complex) = (size as usize, dtype.is_complex());
        values = view::map_bytes(values, move |bytes| {
            for element in bytes.chunks_exact_mut(size) {
                element[size / 2 - 1] ^= u8::from(complex && negated) << 7;
                element[size - 1] ^= u8::from(negated != conjugated) << 7;
            }
        });
    }
    let contiguous = shape
        .iter()
        .zip(&strides)
        .zip(view::row_major(&shape))
        .all(|((&len, &stride), expected)| len == 1 || stride == expected);
    let descriptor = match contiguous {
        true => TensorDescriptor::new(
            name,
            dtype,
            &shape,
            Storage::new(store.name(), span.start, elements * size),
        )?,
        false => TensorDescriptor::computed(name, dtype, &shape, elements * size)?,
    };
    Ok(Tensor::new(
        descriptor,
        Content::Values(view::strided(values, 0, &shape, &strides)),
    ))
}

/// The bytes of a store that a view of `size`-byte elements reaches over.
fn locate<'a>(
    size: u64,
    (offset, shape, strides): (u64, &[u64], &[u64]),
    storage: &StorageRef,
    storages: &'a Storages,
) -> Result<(&'a Arc<dyn Store>, Range<u64>)> {
    let (store, range) = storages
        .places
        .get(storage.key)
        .ok_or_else(|| Error::invalid(format!("its storage \"{}\" is missing", storage.key)))?;
    store.require(range.start.saturating_add(storage.bytes))?;
    let last = shape
        .iter()
        .zip(strides)
        .try_fold(offset, |last, (len, stride)| {
            last.checked_add(len.saturating_sub(1).checked_mul(*stride)?)
        });
    let held = storage.bytes.min(range.end - range.start) / size;
    match last {
        _ if element_count(shape)? == 0 => Ok((store, range.start..range.start)),
        Some(last) if last < held => Ok((
            store,
            range.start + offset * size..range.start + (last + 1) * size,
        )),
        _ => Err(Error::invalid(format!(
            "offset {offset}, shape {shape:?} and strides {strides:?} leave its storage of {held} elements"
        ))),
    }
}

/// A tensor whose dtype we know the size of, and cannot decode.
fn as_bytes(
    name: &str,
    dtype: &str,
    size: u64,
    (offset, shape, strides): (u64, Vec<u64>, Vec<u64>),
    storage: &StorageRef,
    storages: &Storages,
) -> Result<Tensor> {
    let (store, span) = locate(size, (offset, &shape, &strides), storage, storages)?;
    let descriptor = TensorDescriptor::computed(
        name,
        Dtype::Encoded(dtype.into()),
        &shape,
        element_count(&shape)? * size,
    )?;
    let strides: Vec<u64> = strides
        .iter()
        .map(|stride| stride.saturating_mul(size))
        .chain([1])
        .collect();
    let bytes = view::strided(
        view::stored(store.clone(), span, &Dtype::U8),
        0,
        &[shape, vec![size]].concat(),
        &strides,
    );
    Ok(Tensor::new(descriptor, Content::Bytes(bytes)))
}
