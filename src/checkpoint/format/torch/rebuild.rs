//! The calls with which torch rebuilds a tensor, and what their arguments mean.
//!
//! The functions are those of `torch/_utils.py` and `torch/_tensor.py`.

use super::pickle::{self, Id, Pickle, Value};
use super::storage::{self, StorageRef, Storages};
use super::tensor::{Geometry, LazySigns, StridedTensor, unreadable};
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
) -> Result<Option<Rebuilt>> {
    if storage::is_reference(pickle, id) {
        let tensor = match StorageRef::parse(pickle, id) {
            Some(storage) => unreadable(name, "bare torch storage", &[storage.bytes])?,
            None => unreadable(name, "reference to data outside the pickle", &[])?,
        };
        return Ok(Some(Rebuilt {
            tensor,
            states: Vec::new(),
            source: id,
        }));
    }

    let mut states = Vec::new();
    let mut is_altered = false;
    let mut next = TorchCall::of_value(pickle, id);
    for _ in 0..MAX_NESTED_CALLS {
        let Some(call) = next else {
            break;
        };
        is_altered |= call.is_altered;
        if let Some(mut tensor) = call.tensor(name, storages)? {
            if is_altered {
                tensor = unreadable(name, "tensor that its pickle alters", tensor.shape())?;
            }
            let source = match (&tensor.content, call.arguments) {
                (Content::Values(_) | Content::Bytes(_), &[storage, ..]) => storage,
                _ => id,
            };
            return Ok(Some(Rebuilt {
                tensor,
                states,
                source,
            }));
        }
        if let Some(state) = call.wrapper_state() {
            states.push(state);
        }
        next = call.wrapped_call();
    }
    Ok(None)
}

/// A call to one of torch's functions.
struct TorchCall<'a> {
    pickle: &'a Pickle,
    /// Its name after `torch.`.
    function: &'a str,
    arguments: &'a [Id],
    /// Whether the pickle goes on to set a state or items on what it returns. torch's never does.
    is_altered: bool,
}

impl<'a> TorchCall<'a> {
    fn new(pickle: &'a Pickle, function: Id, arguments: Id) -> Option<Self> {
        Some(Self {
            pickle,
            function: pickle.global(function)?.strip_prefix("torch.")?,
            arguments: pickle.list(arguments)?,
            is_altered: false,
        })
    }

    fn of_value(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let call = pickle.call(id)?;
        Some(Self {
            is_altered: call.state.is_some() || call.has_items(),
            ..Self::new(pickle, call.function, call.arguments)?
        })
    }

    /// The tensor that this call makes; `None` if it is a wrapper, or a call to something else.
    fn tensor(&self, name: &str, storages: &Storages) -> Result<Option<Tensor>> {
        let tensor = match self.function {
            REBUILD_TENSOR | REBUILD_TENSOR_V2 | REBUILD_TENSOR_V3 => self
                .strided_tensor(name, storages)
                .map_err(|error| error.of_tensor(name))?,
            REBUILD_SPARSE_TENSOR => unreadable(name, "sparse tensor", &[])?,
            REBUILD_QTENSOR => {
                let shape = match self.arguments {
                    &[_storage, _offset, size, ..] => self.pickle.dimensions(size),
                    _ => None,
                };
                unreadable(name, "torch quantized tensor", &shape.unwrap_or_default())?
            }
            REBUILD_META_TENSOR => {
                let shape = match self.arguments {
                    &[_dtype, size, ..] => self.pickle.dimensions(size),
                    _ => None,
                };
                let kind = "meta tensor, which has no data";
                unreadable(name, kind, &shape.unwrap_or_default())?
            }
            _ => return Ok(None),
        };
        Ok(Some(tensor))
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

    fn strided_tensor(&self, name: &str, storages: &Storages) -> Result<Tensor> {
        let Some(mut strided) = self.parse_strided() else {
            return Err(Error::invalid(
                "its storage, offset, shape or strides are not as torch writes them",
            ));
        };
        let Some(signs) = self.lazy_signs() else {
            return unreadable(name, "tensor with unknown flags", &strided.geometry.shape);
        };
        strided.signs = signs;
        strided.into_tensor(name, storages)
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
