//! The calls with which torch rebuilds a tensor, and what their arguments mean.
//!
//! The functions are those of `torch/_utils.py` and `torch/_tensor.py`.

use super::budget::Budget;
use super::dtype;
use super::pickle::{self, Id, Pickle, Value};
use super::storage::{self, StorageRef, Storages};
use super::tensor::{Geometry, LazySigns, StridedTensor};
use super::unread::Unread;
use crate::checkpoint::{Content, Tensor};
use crate::error::{Error, Result};

const REBUILD_TENSOR: &str = "_utils._rebuild_tensor";
const REBUILD_TENSOR_V2: &str = "_utils._rebuild_tensor_v2";
const REBUILD_TENSOR_V3: &str = "_utils._rebuild_tensor_v3";
const REBUILD_SPARSE_TENSOR: &str = "_utils._rebuild_sparse_tensor";
const REBUILD_QTENSOR: &str = "_utils._rebuild_qtensor";
const REBUILD_META_TENSOR: &str = "_utils._rebuild_meta_tensor_no_storage";
const REBUILD_PARAMETER: &str = "_utils._rebuild_parameter";
const REBUILD_PARAMETER_WITH_STATE: &str = "_utils._rebuild_parameter_with_state";
const REBUILD_FROM_TYPE: &str = "_tensor._rebuild_from_type";
const REBUILD_FROM_TYPE_V2: &str = "_tensor._rebuild_from_type_v2";
/// A layout is pickled as a call to this, with its name.
const GET_LAYOUT: &str = "serialization._get_layout";
const SIZE_CLASS: &str = "Size";

/// Versions 2 and 3 of `_rebuild_tensor` start with the same arguments: `storage`, `storage_offset`,
/// `size`, `stride`, `requires_grad` and `backward_hooks`.
const SHARED_ARGUMENTS: usize = 6;
/// Parameters and subclasses wrap a plain tensor, a few levels deep at most. No more calls than this
/// are followed, since in a damaged pickle they may form a circle.
const MAX_NESTED_CALLS: usize = 8;

/// A tensor that a pickle holds.
pub(super) struct Rebuilt {
    pub tensor: Tensor,
    /// The state of each wrapper around it: the attributes that were set on the tensor.
    pub states: Vec<Id>,
    /// The value whose data it accounts for: its storage or, if it is not compared, all of it.
    pub source: Id,
}

/// The tensor that a value stands for; `None` if it is anything else.
pub(super) fn tensor_of(
    pickle: &Pickle,
    id: Id,
    name: &str,
    storages: &Storages,
    budget: &mut Budget,
) -> Result<Option<Rebuilt>> {
    if storage::is_reference(pickle, id) {
        let unread = match StorageRef::parse(pickle, id) {
            Some(storage) => Unread::of_storage("bare torch storage", &storage),
            None => Unread::opaque("reference to data outside the pickle", pickle, id, budget)?,
        };
        return Ok(Some(Rebuilt {
            tensor: unread.into_tensor(name)?,
            states: Vec::new(),
            source: id,
        }));
    }

    let Some(call) = TorchCall::unwrapped(pickle, id) else {
        return Ok(None);
    };
    let mut tensor = match call.reading(name, storages)? {
        Reading::NoTensor => return Ok(None),
        Reading::Tensor(tensor) => tensor,
        Reading::Opaque(kind) => Unread::opaque(kind, pickle, id, budget)?.into_tensor(name)?,
    };
    if call.is_altered {
        // A state may give it another storage and shape.
        let unread = Unread::opaque("tensor that its pickle alters", pickle, id, budget)?;
        tensor = unread.into_tensor(name)?;
    }
    let source = match (&tensor.content, call.arguments) {
        (Content::Values(_) | Content::Bytes(_), &[storage, ..]) => storage,
        _ => id,
    };
    Ok(Some(Rebuilt {
        tensor,
        states: call.states,
        source,
    }))
}

/// The dense tensor that a value stands for, as a part of another; `None` if it is anything else.
pub(super) fn dense_part(pickle: &Pickle, id: Id) -> Option<StridedTensor<'_>> {
    let call = TorchCall::unwrapped(pickle, id)?;
    let is_dense = matches!(
        call.function,
        REBUILD_TENSOR | REBUILD_TENSOR_V2 | REBUILD_TENSOR_V3
    );
    if !is_dense || call.is_altered {
        return None;
    }
    let mut strided = call.parse_strided()?;
    strided.signs = call.lazy_signs()?;
    Some(strided)
}

/// What a call to torch makes.
enum Reading {
    NoTensor,
    Tensor(Tensor),
    /// A tensor of this kind, with arguments that are not as we know them.
    Opaque(&'static str),
}

/// A call to one of torch's functions.
pub(super) struct TorchCall<'a> {
    pickle: &'a Pickle,
    /// Its name after `torch.`.
    pub function: &'a str,
    pub arguments: &'a [Id],
    /// Whether the pickle goes on to set a state or items on what it returns. torch's never does.
    pub is_altered: bool,
    /// The state of each wrapper that was taken off it, the outermost first.
    pub states: Vec<Id>,
}

impl<'a> TorchCall<'a> {
    fn new(pickle: &'a Pickle, function: Id, arguments: Id) -> Option<Self> {
        Some(Self {
            pickle,
            function: pickle.global(function)?.strip_prefix("torch.")?,
            arguments: pickle.list(arguments)?,
            is_altered: false,
            states: Vec::new(),
        })
    }

    fn of_value(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let call = pickle.call(id)?;
        Some(Self {
            is_altered: call.state.is_some() || call.has_items(),
            ..Self::new(pickle, call.function, call.arguments)?
        })
    }

    /// The call that a value is, without any parameter or subclass around it.
    pub fn unwrapped(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let mut call = Self::of_value(pickle, id)?;
        for _ in 0..MAX_NESTED_CALLS {
            let Some(mut inner) = call.wrapped_call() else {
                return Some(call);
            };
            let state = call.wrapper_state();
            inner.is_altered |= call.is_altered;
            inner.states = call.states;
            inner.states.extend(state);
            call = inner;
        }
        None
    }

    fn reading(&self, name: &str, storages: &Storages) -> Result<Reading> {
        let unread = match self.function {
            REBUILD_TENSOR | REBUILD_TENSOR_V2 | REBUILD_TENSOR_V3 => {
                let reading = self.strided_tensor(name, storages);
                return reading.map_err(|error| error.of_tensor(name));
            }
            REBUILD_SPARSE_TENSOR => self.parse_sparse(),
            REBUILD_QTENSOR => self.parse_quantized(),
            REBUILD_META_TENSOR => self.parse_meta(),
            _ => return Ok(Reading::NoTensor),
        };
        match unread {
            Some(unread) => Ok(Reading::Tensor(unread.into_tensor(name)?)),
            None => Ok(Reading::Opaque("tensor with such arguments")),
        }
    }

    /// Its dtype has the layout, and the types of the values and the indices: `sparse_csr F32 at I64`.
    fn parse_sparse(&self) -> Option<Unread> {
        let pickle = self.pickle;
        let &[layout, parts] = self.arguments else {
            return None;
        };
        let layout = pickle.text(self.sole_argument(layout, GET_LAYOUT)?)?;
        let layout = layout.strip_prefix("torch.")?;
        let (indices, values, size) = match (layout, pickle.list(parts)?) {
            // Newer releases add whether it is coalesced.
            ("sparse_coo", &[indices, values, size] | &[indices, values, size, _]) => {
                (indices, values, size)
            }
            (
                "sparse_csr" | "sparse_csc" | "sparse_bsr" | "sparse_bsc",
                &[_compressed, indices, values, size],
            ) => (indices, values, size),
            _ => return None,
        };
        let value_dtype = dense_part(pickle, values)?.dtype_name();
        let index_dtype = dense_part(pickle, indices)?.dtype_name();
        Some(Unread {
            kind: "sparse tensor",
            dtype: format!("{layout} {value_dtype} at {index_dtype}"),
            shape: pickle.dimensions(self.sole_argument(size, SIZE_CLASS)?)?,
        })
    }

    /// Its dtype has the scheme and the type of the codes: `per_tensor_affine QInt8`.
    fn parse_quantized(&self) -> Option<Unread> {
        let &[_storage, _offset, _size, _stride, quantizer, ..] = self.arguments else {
            return None;
        };
        let &scheme = self.pickle.list(quantizer)?.first()?;
        let scheme = self.pickle.global(scheme)?.strip_prefix("torch.")?;
        Some(
            self.parse_strided()?
                .unread("torch quantized tensor", scheme),
        )
    }

    fn parse_meta(&self) -> Option<Unread> {
        let &[dtype, size, ..] = self.arguments else {
            return None;
        };
        let dtype = dtype::of_global(self.pickle.global(dtype)?);
        Some(Unread {
            kind: "meta tensor, which has no data",
            dtype: format!("meta {dtype}"),
            shape: self.pickle.dimensions(size)?,
        })
    }

    /// The argument of a value that is a call to torch's `function`, with one argument.
    fn sole_argument(&self, id: Id, function: &str) -> Option<Id> {
        let call = Self::of_value(self.pickle, id)?;
        match *call.arguments {
            [argument] if call.function == function => Some(argument),
            _ => None,
        }
    }

    /// The call inside a parameter or a subclass.
    fn wrapped_call(&self) -> Option<Self> {
        match (self.function, self.arguments) {
            (REBUILD_PARAMETER | REBUILD_PARAMETER_WITH_STATE, &[data, ..]) => {
                Self::of_value(self.pickle, data)
            }
            (REBUILD_FROM_TYPE | REBUILD_FROM_TYPE_V2, &[function, _class, arguments, ..]) => {
                Self::new(self.pickle, function, arguments)
            }
            _ => None,
        }
    }

    fn wrapper_state(&self) -> Option<Id> {
        match (self.function, self.arguments) {
            (
                REBUILD_PARAMETER_WITH_STATE | REBUILD_FROM_TYPE | REBUILD_FROM_TYPE_V2,
                &[_, _, _, state, ..],
            ) => Some(state),
            _ => None,
        }
    }

    fn strided_tensor(&self, name: &str, storages: &Storages) -> Result<Reading> {
        let Some(mut strided) = self.parse_strided() else {
            return Err(Error::invalid(
                "its storage, offset, shape or strides are not as torch writes them",
            ));
        };
        let Some(signs) = self.lazy_signs() else {
            return Ok(Reading::Opaque("tensor with unknown flags"));
        };
        strided.signs = signs;
        Ok(Reading::Tensor(strided.into_tensor(name, storages)?))
    }

    fn parse_strided(&self) -> Option<StridedTensor<'a>> {
        let pickle = self.pickle;
        let &[storage, offset, shape, strides, ..] = self.arguments else {
            return None;
        };
        let geometry = Geometry {
            offset: pickle.unsigned(offset)?,
            shape: pickle.dimensions(shape)?,
            strides: pickle.dimensions(strides)?,
        };
        if geometry.shape.len() != geometry.strides.len() {
            return None;
        }
        Some(StridedTensor {
            storage: StorageRef::parse(pickle, storage)?,
            geometry,
            stated_dtype: self.stated_dtype(),
            signs: LazySigns::default(),
        })
    }

    /// What follows the arguments that versions 2 and 3 share.
    fn extra_arguments(&self) -> &'a [Id] {
        self.arguments.get(SHARED_ARGUMENTS..).unwrap_or_default()
    }

    /// Version 3 states a dtype, because its storage is untyped.
    fn stated_dtype(&self) -> Option<&'a str> {
        if self.function != REBUILD_TENSOR_V3 {
            return None;
        }
        let &dtype = self.extra_arguments().first()?;
        self.pickle.global(dtype)
    }

    /// What the optional last argument, a dict of flags, sets. `None` if there is anything else in it
    /// or after it, since that may change the values too.
    fn lazy_signs(&self) -> Option<LazySigns> {
        let pickle = self.pickle;
        let mut rest = self.extra_arguments();
        if self.function == REBUILD_TENSOR_V3 {
            self.stated_dtype()?;
            rest = &rest[1..];
        }
        let mut signs = LazySigns::default();
        let flags = match *rest {
            [] => return Some(signs),
            [flags] if pickle.is_none(flags) => return Some(signs),
            [flags] => flags,
            _ => return None,
        };
        let Value::Dict(flags) = pickle.get(flags) else {
            return None;
        };
        for &[flag, value] in pickle::pairs(flags) {
            // torch sets a flag that is there, whatever its value, and writes none that is false.
            let slot = match pickle.text(flag)? {
                "neg" => &mut signs.negated,
                "conj" => &mut signs.conjugated,
                _ => return None,
            };
            if *slot || !pickle.truth(value)? {
                return None;
            }
            *slot = true;
        }
        Some(signs)
    }
}
