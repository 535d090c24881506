//! Tensors that are made of other tensors: nested ones, and wrapper subclasses such as `DTensor`.
//!
//! Each is one tensor to us, with its own dtype and shape. Only its class knows how to compute its
//! values, so it can be found equal to another, and no more.

use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::budget::Budget;
use super::dtensor::DTensor;
use super::dtype;
use super::pickle::{self, Id, Pickle, Value};
use super::rebuild::{self, TorchCall};
use super::storage::Storages;
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Composite, Content, Tensor};
use crate::error::{Error, Result};

const REBUILD_WRAPPER_SUBCLASS: &str = "_utils._rebuild_wrapper_subclass";
const REBUILD_NESTED_TENSOR: &str = "_utils._rebuild_nested_tensor";
const REBUILD_JAGGED_TENSOR: &str = "nested._internal.nested_tensor._rebuild_njt";

/// A wrapper's class, dtype, size, strides, offset and layout. Its device and `requires_grad` follow,
/// which count for no tensor.
const WRAPPER_ARGUMENTS: usize = 6;
/// A table of sizes is read whole, when the file is opened.
const MAX_TABLE_ELEMENTS: u64 = 4_000_000;

/// What a pickle says of a composite tensor itself.
pub(super) struct Outline {
    /// The name of its class without the module, or `nested`.
    class: String,
    /// Its dtype or, if it is nested, a hash of the shapes of its components.
    element_type: String,
    pub shape: Vec<u64>,
    /// The values that hold its parts and its attributes.
    pub holders: Vec<Id>,
    pub dtensor: Option<DTensor>,
}

/// Whether a call makes a composite tensor.
pub(super) fn is_made_by(call: &TorchCall) -> bool {
    matches!(
        call.function,
        REBUILD_WRAPPER_SUBCLASS | REBUILD_NESTED_TENSOR | REBUILD_JAGGED_TENSOR
    )
}

impl Outline {
    /// `None` if the call is not as torch writes it.
    pub fn parse(
        pickle: &Pickle,
        call: &TorchCall,
        name: &str,
        storages: &Storages,
        budget: &mut Budget,
    ) -> Result<Option<Self>> {
        if call.is_altered {
            return Ok(None);
        }
        if call.function == REBUILD_WRAPPER_SUBCLASS {
            return Ok(Self::of_wrapper(pickle, call));
        }
        let Some(nesting) = Nesting::parse(pickle, call) else {
            return Ok(None);
        };
        let Some(hash) = nesting.hash(pickle, name, storages, budget)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            class: "nested".to_owned(),
            element_type: format!("{:016x}", hash as u64),
            shape: Vec::new(),
            holders: [call.arguments, &call.states].concat(),
            dtensor: None,
        }))
    }

    fn of_wrapper(pickle: &Pickle, call: &TorchCall) -> Option<Self> {
        let arguments @ &[class, dtype, size, ..] =
            call.arguments.first_chunk::<WRAPPER_ARGUMENTS>()?;
        let class = pickle.global(class)?;
        Some(Self {
            class: class.rsplit('.').next()?.to_owned(),
            element_type: dtype::of_global(pickle.global(dtype)?).to_string(),
            shape: pickle.dimensions(size)?,
            holders: [&arguments[..], &call.states].concat(),
            dtensor: DTensor::parse(pickle, class, &call.states),
        })
    }

    /// The `DTensor` that this is, if its local tensor is all of it.
    pub fn whole_dtensor(&self, pickle: &Pickle) -> Option<&DTensor> {
        let dtensor = self.dtensor.as_ref()?;
        let local = rebuild::dense_part(pickle, dtensor.local)?;
        let is_whole = local.geometry.shape == self.shape
            && local.dtype_name() == self.element_type
            && dtensor.holds_final_values();
        is_whole.then_some(dtensor)
    }

    /// `attributes` is a hash of all that its holders have besides `parts`.
    pub fn into_tensor(
        self,
        name: &str,
        mut parts: Vec<Tensor>,
        attributes: u128,
    ) -> Result<Tensor> {
        parts.sort_by(|first, second| first.name().cmp(second.name()));
        let mut hasher = XxHash3_128::default();
        let mut bytes = 0u64;
        for part in &parts {
            let line = format!(
                "{:?} {:?} {:?}\n",
                part.name(),
                part.dtype().name(),
                part.shape()
            );
            hasher.write(line.as_bytes());
            bytes = bytes.saturating_add(part.descriptor.bytes());
        }
        // A waiver goes by the dtype, which therefore has to change with the parts' dtypes and shapes.
        let structure = hasher.finish_128() as u32;
        let dtype = format!("{} {} {structure:08x}", self.class, self.element_type);
        let dtype = Dtype::Encoded(dtype.into());
        let descriptor = TensorDescriptor::computed(name, dtype, &self.shape, bytes)?;

        let parts: Vec<&Tensor> = parts.iter().collect();
        let composite = Composite::new("", &parts, &attributes.to_string(), self.reason());
        let content = Content::Composite(Arc::new(composite));
        Ok(Tensor::new(descriptor, content))
    }

    fn reason(&self) -> String {
        match &self.dtensor {
            Some(dtensor) => format!(
                "it is one rank's part of a DTensor, placed as {}; give the folder of all ranks, or save its full_tensor()",
                dtensor.describe_placements()
            ),
            None => format!(
                "stdiff cannot decode a tensor of the kind {}, which equals only an exact copy",
                self.class
            ),
        }
    }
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
    fn hash(
        &self,
        pickle: &Pickle,
        name: &str,
        storages: &Storages,
        budget: &mut Budget,
    ) -> Result<Option<u128>> {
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
        Ok(Some(hasher.finish_128()))
    }
}
