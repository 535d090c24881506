//! Decoded values, which Python then owns.

use std::sync::Arc;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use stdiff::{Error, ErrorKind, OpenOptions, Result, TensorDescriptor};

use crate::error::bug;
use crate::job;
use crate::settings::{self, Given};
use crate::side::Side;

/// A stored checkpoint's tensors.
#[pyclass(frozen, module = "stdiff._native")]
pub struct Weights {
    weights: Arc<stdiff::Weights>,
    /// Its path or address, without any password.
    #[pyo3(get)]
    source: String,
}

#[pymethods]
impl Weights {
    #[new]
    fn new(py: Python<'_>, side: Side, given: Vec<Given>) -> PyResult<Self> {
        let settings = settings::parse(&given)?;
        job::run(py, move |caller| {
            let checkpoint = side.open(&settings.open, caller)?;
            Ok(Self {
                weights: Arc::new(stdiff::Weights::of(&checkpoint)?),
                source: checkpoint.source().to_owned(),
            })
        })
    }

    fn names(&self) -> Vec<&str> {
        let tensors = self.weights.catalog().tensors();
        tensors.iter().map(TensorDescriptor::name).collect()
    }

    fn read(&self, py: Python<'_>, name: String) -> PyResult<Values> {
        let Some(tensor) = self.weights.catalog().get(&name).cloned() else {
            return Err(PyKeyError::new_err(name));
        };
        let weights = self.weights.clone();
        job::run(py, move |_| Values::read(&weights, &tensor))
    }
}

/// A copy of one tensor of a side in memory.
#[pyfunction]
pub fn read_row_major(py: Python<'_>, side: Side, name: String) -> PyResult<Values> {
    job::run(py, move |caller| {
        let weights = stdiff::Weights::of(&side.open(&OpenOptions::default(), caller)?)?;
        let tensor = weights.catalog().get(&name);
        Values::read(&weights, tensor.ok_or_else(|| bug("a tensor was lost"))?)
    })
}

/// One tensor's elements, little-endian and in row-major order. They are the caller's to change.
#[pyclass(frozen, module = "stdiff._native")]
pub struct Values {
    #[expect(dead_code, reason = "Python reaches it through `address`")]
    bytes: Vec<u8>,
    #[pyo3(get)]
    address: usize,
    #[pyo3(get)]
    length: usize,
    #[pyo3(get)]
    dtype: String,
    #[pyo3(get)]
    shape: Vec<u64>,
}

impl Values {
    fn read(weights: &stdiff::Weights, tensor: &TensorDescriptor) -> Result<Self> {
        let dtype = weights.dtype(tensor.name())?;
        let element_bytes = dtype.bits().unwrap_or(u8::BITS).div_ceil(u8::BITS);
        let length = tensor.elements().saturating_mul(element_bytes.into());
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(length).is_err() {
            let cause = format!("\"{}\" takes {length} bytes", tensor.name());
            let advice = "load it where there is that much memory";
            return Err(Error::new(ErrorKind::Limit, cause, advice));
        }
        bytes.resize(length, 0);
        weights.read(tensor.name(), &mut bytes)?;
        Ok(Self {
            address: bytes.as_mut_ptr().expose_provenance(),
            bytes,
            length,
            dtype: dtype.name().to_owned(),
            shape: tensor.shape().to_vec(),
        })
    }
}
