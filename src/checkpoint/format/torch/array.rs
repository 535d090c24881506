//! A NumPy array or scalar inside a pickle. Its data is in the pickle itself.
//!
//! [`is_array`] is wider than [`Array::parse`]: what is one, and cannot be parsed, is not compared.

use std::sync::Arc;

use super::array_dtype::{self, ArrayDtype};
use super::budget::Budget;
use super::pickle::{Call, Id, Pickle, Value};
use super::unread::Unread;
use crate::catalog::{TensorDescriptor, element_count};
use crate::checkpoint::format::numpy::{self, Header};
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::Result;
use crate::store::{Memory, Store};
use crate::view;

// The functions that rebuild an array. Their module differs between versions of NumPy.
const RECONSTRUCT: &str = "_reconstruct";
/// Protocol 5 uses this one.
const FROM_BUFFER: &str = "_frombuffer";
const RECONSTRUCT_MASKED: &str = "_mareconstruct";
const RECONSTRUCT_MASKED_RECORDS: &str = "_mrreconstruct";
const SCALAR: &str = "scalar";
const ARRAY_CLASS: &str = "ndarray";

/// The most items that a tuple of an array's parts is taken to have, with what a subclass adds.
const MAX_PARTS: usize = 16;

pub(super) struct Array {
    dtype: ArrayDtype,
    layout: Layout,
    data: Vec<u8>,
}

/// What a masked array has besides its data.
pub(super) struct Masking {
    pub mask: Array,
    pub fill_value: Id,
}

/// An array, as it was parsed.
pub(super) struct Parsed {
    pub array: Array,
    pub masking: Option<Masking>,
}

#[derive(Clone)]
struct Layout {
    /// Of the data as it is stored.
    shape: Vec<u64>,
    order: Order,
}

#[derive(Clone, PartialEq)]
enum Order {
    C,
    Fortran,
    /// Stored in C order. For each axis of the array, this has the stored axis that it is.
    Permuted(Vec<usize>),
}

/// The values that make up an array, whichever function is to rebuild it.
struct Parts {
    layout: Layout,
    dtype: Id,
    data: Id,
    masking: Option<MaskParts>,
}

struct MaskParts {
    mask: Id,
    fill_value: Id,
}

/// Whether a value is an array or a scalar, or else holds one's data for another library to rebuild.
pub(super) fn is_array(pickle: &Pickle, id: Id) -> bool {
    match pickle.get(id) {
        Value::Call(call) => matches!(
            numpy_function(pickle, call),
            Some(
                RECONSTRUCT
                    | FROM_BUFFER
                    | RECONSTRUCT_MASKED
                    | RECONSTRUCT_MASKED_RECORDS
                    | SCALAR
                    | ARRAY_CLASS
            )
        ),
        Value::List(items) if items.len() <= MAX_PARTS => {
            let is_bytes = |&item: &Id| matches!(pickle.get(item), Value::Bytes(_));
            let is_dtype = |&item: &Id| array_dtype::is_dtype(pickle, item);
            items.iter().any(is_bytes) && items.iter().any(is_dtype)
        }
        _ => false,
    }
}

/// What can be said of an array without reading its data.
pub(super) fn unread(
    kind: &'static str,
    pickle: &Pickle,
    id: Id,
    budget: &mut Budget,
) -> Result<Unread> {
    let parts = match pickle.list(id) {
        // Another library passes on the state that NumPy would be given.
        Some(state) => Parts::of_state(pickle, state),
        None => Parts::of(pickle, id),
    };
    if let Some(Parts { layout, dtype, .. }) = parts
        && !matches!(layout.order, Order::Permuted(_))
        && let Some(dtype) = ArrayDtype::parse(pickle, dtype, budget)?
    {
        let dtype_name = match dtype.extension {
            Some(extension) => extension.to_string(),
            None => dtype.descr,
        };
        return Ok(Unread {
            kind,
            dtype: format!("NumPy {dtype_name}"),
            shape: layout.shape,
        });
    }
    Unread::opaque(kind, pickle, id, budget)
}

fn numpy_function<'a>(pickle: &'a Pickle, call: &Call) -> Option<&'a str> {
    let path = pickle.global(call.function)?.strip_prefix("numpy.")?;
    path.rsplit('.').next()
}

impl Array {
    /// `None` unless we understand all of the value.
    pub fn parse(pickle: &Pickle, id: Id, budget: &mut Budget) -> Result<Option<Parsed>> {
        let Some(parts) = Parts::of(pickle, id) else {
            return Ok(None);
        };
        let Some(dtype) = ArrayDtype::parse(pickle, parts.dtype, budget)? else {
            return Ok(None);
        };
        let Some(data) = data_of(pickle, parts.data, budget)? else {
            return Ok(None);
        };

        let mut masking = None;
        if let Some(MaskParts { mask, fill_value }) = parts.masking {
            // The mask of a record has a flag for each field.
            let elements = element_count(&parts.layout.shape)?;
            let Some(flags) = data_of(pickle, mask, budget)? else {
                return Ok(None);
            };
            if flags.len() as u64 != elements {
                return Ok(None);
            }
            let mask = Self {
                dtype: ArrayDtype::of_mask(),
                layout: parts.layout.clone(),
                data: flags,
            };
            masking = Some(Masking { mask, fill_value });
        }
        let array = Self {
            dtype,
            layout: parts.layout,
            data,
        };
        Ok(Some(Parsed { array, masking }))
    }

    /// Data that its shape leaves over is noted in `contents`.
    pub fn into_tensor(self, name: &str, contents: &mut Contents) -> Result<Tensor> {
        let store: Arc<dyn Store> = Arc::new(Memory {
            name: format!("the array {name}"),
            bytes: self.data,
        });
        let header = Header {
            descr: self.dtype.descr,
            fortran_order: self.layout.order == Order::Fortran,
            shape: self.layout.shape,
            data_offset: 0,
        };
        let mut tensor = match self.dtype.extension {
            Some(dtype) => numpy::numeric_array(name, dtype, &header, &store)?,
            None => numpy::array(name, &header, &store)?,
        };
        contents.note_trailing(store.as_ref(), tensor.descriptor.bytes());
        if let Order::Permuted(axes) = &self.layout.order {
            tensor = permuted(&tensor, axes)?;
        }
        Ok(tensor)
    }
}

/// An array's bytes. One of objects has a list in their place, and is compared by its spelling.
fn data_of(pickle: &Pickle, id: Id, budget: &mut Budget) -> Result<Option<Vec<u8>>> {
    if let Some(bytes) = pickle.bytes(id) {
        budget.hold(bytes.len())?;
        return Ok(Some(bytes.to_vec()));
    }
    if pickle.list(id).is_none() {
        return Ok(None);
    }
    let Some(spelling) = budget.spell(pickle, id)? else {
        return Ok(None);
    };
    budget.hold(spelling.len())?;
    // A copy, which has none of the spelling's spare capacity.
    Ok(Some(spelling.as_bytes().to_vec()))
}

impl Parts {
    fn of(pickle: &Pickle, id: Id) -> Option<Self> {
        let call = pickle.call(id)?;
        if call.has_items() {
            return None;
        }
        let arguments = pickle.list(call.arguments)?;
        match (numpy_function(pickle, call)?, call.state) {
            (RECONSTRUCT, Some(state)) => Self::of_state(pickle, pickle.list(state)?),
            (RECONSTRUCT_MASKED, Some(state)) => {
                let (state, &[mask, fill_value]) = pickle.list(state)?.split_last_chunk()?;
                let mut parts = Self::of_state(pickle, state)?;
                parts.masking = Some(MaskParts { mask, fill_value });
                Some(parts)
            }
            (FROM_BUFFER, None) => Self::of_buffer(pickle, arguments),
            (SCALAR, None) => {
                let &[dtype, data] = arguments else {
                    return None;
                };
                Some(Self::unmasked(Vec::new(), Order::C, dtype, data))
            }
            _ => None,
        }
    }

    /// From what `ndarray.__setstate__` would be given.
    fn of_state(pickle: &Pickle, state: &[Id]) -> Option<Self> {
        let &[_version, shape, dtype, is_fortran, data] = state else {
            return None;
        };
        let order = if pickle.truth(is_fortran)? {
            Order::Fortran
        } else {
            Order::C
        };
        Some(Self::unmasked(
            pickle.dimensions(shape)?,
            order,
            dtype,
            data,
        ))
    }

    fn of_buffer(pickle: &Pickle, arguments: &[Id]) -> Option<Self> {
        let (&[data, dtype, shape, order], rest) = arguments.split_first_chunk()?;
        let shape = pickle.dimensions(shape)?;
        let axes = match *rest {
            [] => None,
            [axes] if pickle.is_none(axes) => None,
            [axes] => Some(permutation(&pickle.dimensions(axes)?, shape.len())?),
            _ => return None,
        };
        let order = match (pickle.text(order)?, axes) {
            ("C", None) => Order::C,
            ("F", None) => Order::Fortran,
            ("K", Some(axes)) => Order::Permuted(axes),
            _ => return None,
        };
        Some(Self::unmasked(shape, order, dtype, data))
    }

    fn unmasked(shape: Vec<u64>, order: Order, dtype: Id, data: Id) -> Self {
        Self {
            layout: Layout { shape, order },
            dtype,
            data,
            masking: None,
        }
    }
}

/// `None` unless `axes` has each of `rank` axes once.
fn permutation(axes: &[u64], rank: usize) -> Option<Vec<usize>> {
    let mut sorted = axes.to_vec();
    sorted.sort_unstable();
    if !sorted.into_iter().eq(0..rank as u64) {
        return None;
    }
    Some(axes.iter().map(|&axis| axis as usize).collect())
}

/// A tensor with its axes in another order. `axes` has, for each new axis, the old one that it is.
fn permuted(tensor: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let reorder = |items: &[u64]| -> Vec<u64> { axes.iter().map(|&axis| items[axis]).collect() };
    let shape = reorder(tensor.shape());
    let Some(values) = tensor.values() else {
        let unread = Unread {
            kind: "permuted array of this dtype",
            dtype: tensor.dtype().to_string(),
            shape,
        };
        return unread.into_tensor(tensor.name());
    };
    let strides = reorder(&view::row_major(tensor.shape()));
    let values = view::strided(values.clone(), 0, &shape, &strides);
    let bytes = tensor.descriptor.bytes();
    let descriptor =
        TensorDescriptor::computed(tensor.name(), tensor.dtype().clone(), &shape, bytes)?;
    Ok(Tensor::new(descriptor, Content::Values(values)))
}
