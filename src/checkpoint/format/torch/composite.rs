//! Tensors that are made of other tensors: nested ones, and wrapper subclasses such as `DTensor`.
//!
//! The walk takes one for an object, and lists its parts. The dtypes and shapes of those do not give
//! its own, so it also gets a marker that has them: a tensor without elements.

use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::budget::Budget;
use super::dtype;
use super::pickle::{self, Id, Pickle, Value};
use super::rebuild::{self, TorchCall};
use super::storage::Storages;
use super::unread::Unread;
use crate::catalog::{Dtype, Storage};
use crate::checkpoint::Tensor;
use crate::error::{Error, Result};
use crate::store::{Memory, Store};

const REBUILD_WRAPPER_SUBCLASS: &str = "_utils._rebuild_wrapper_subclass";
const REBUILD_NESTED_TENSOR: &str = "_utils._rebuild_nested_tensor";
const REBUILD_JAGGED_TENSOR: &str = "nested._internal.nested_tensor._rebuild_njt";

/// A table of sizes is read whole, when the file is opened.
const MAX_TABLE_ELEMENTS: u64 = 4_000_000;

/// The marker of a composite tensor; `None` if the value is anything else.
pub(super) fn marker(
    pickle: &Pickle,
    id: Id,
    name: &str,
    storages: &Storages,
    budget: &mut Budget,
) -> Result<Option<Tensor>> {
    let Some(call) = TorchCall::unwrapped(pickle, id) else {
        return Ok(None);
    };
    let marker = match call.function {
        REBUILD_WRAPPER_SUBCLASS => wrapper_marker(pickle, call.arguments),
        REBUILD_NESTED_TENSOR | REBUILD_JAGGED_TENSOR => match Nesting::parse(pickle, &call) {
            Some(nesting) => nesting.marker(pickle, name, storages, budget)?,
            None => None,
        },
        _ => return Ok(None),
    };
    let tensor = match marker {
        Some(marker) => marker.into_tensor(name)?,
        None => Unread::opaque("tensor that is made in this way", pickle, id, budget)?
            .into_tensor(name)?,
    };
    Ok(Some(tensor))
}

struct Marker {
    dtype: Dtype,
    shape: Vec<u64>,
}

impl Marker {
    fn into_tensor(mut self, name: &str) -> Result<Tensor> {
        // The elements are those of the parts, and are not to be counted twice.
        self.shape.push(0);
        let store: Arc<dyn Store> = Arc::new(Memory {
            name: name.to_owned(),
            bytes: Vec::new(),
        });
        let storage = Storage::new(name, 0, 0);
        Tensor::stored(name, self.dtype, &self.shape, storage, &store)
    }
}

fn wrapper_marker(pickle: &Pickle, arguments: &[Id]) -> Option<Marker> {
    let &[_class, dtype, size, ..] = arguments else {
        return None;
    };
    Some(Marker {
        dtype: dtype::of_global(pickle.global(dtype)?),
        shape: pickle.dimensions(size)?,
    })
}

/// What gives the shapes of a nested tensor's components.
struct Nesting {
    /// Tensors of sizes, offsets or lengths.
    tables: Vec<Id>,
    /// The axis along which a jagged tensor's components differ.
    ragged_axis: Option<u64>,
}

impl Nesting {
    fn parse(pickle: &Pickle, call: &TorchCall) -> Option<Self> {
        match (call.function, call.arguments) {
            (REBUILD_NESTED_TENSOR, &[_buffer, sizes, ..]) => Some(Self {
                tables: vec![sizes],
                ragged_axis: None,
            }),
            (REBUILD_JAGGED_TENSOR, &[keywords]) => Self::of_jagged(pickle, keywords),
            _ => None,
        }
    }

    fn of_jagged(pickle: &Pickle, keywords: Id) -> Option<Self> {
        let Value::Dict(keywords) = pickle.get(keywords) else {
            return None;
        };
        let mut tables = Vec::new();
        let mut ragged_axis = None;
        for &[keyword, value] in pickle::pairs(keywords) {
            match pickle.text(keyword)? {
                "offsets" | "lengths" if !pickle.is_none(value) => tables.push(value),
                "_ragged_idx" => ragged_axis = Some(pickle.unsigned(value)?),
                _ => {}
            }
        }
        Some(Self {
            tables,
            ragged_axis,
        })
    }

    /// No one shape describes a nested tensor, so its dtype has a hash of them all. `None` if a table
    /// cannot be read.
    fn marker(
        &self,
        pickle: &Pickle,
        name: &str,
        storages: &Storages,
        budget: &mut Budget,
    ) -> Result<Option<Marker>> {
        let mut hasher = XxHash3_128::default();
        hasher.write(format!("{:?}", self.ragged_axis).as_bytes());
        for &table in &self.tables {
            let Some(table) = rebuild::dense_part(pickle, table) else {
                return Ok(None);
            };
            let table = table.into_tensor(name, storages)?;
            let Some(values) = table.values() else {
                return Ok(None);
            };
            let count = table.descriptor.elements();
            if count > MAX_TABLE_ELEMENTS {
                let cause = format!("its sizes are past the limit of {MAX_TABLE_ELEMENTS} numbers");
                return Err(Error::limit(cause).of_tensor(name));
            }
            let count = count as usize;
            budget.charge(count)?;
            hasher.write(format!("{:?}", table.shape()).as_bytes());
            if count > 0 {
                hasher.write(&values.take(0, count)?);
            }
        }
        let dtype = format!("nested {:032x}", hasher.finish_128());
        Ok(Some(Marker {
            dtype: Dtype::Encoded(dtype.into()),
            shape: Vec::new(),
        }))
    }
}
