//! Opens a DLPack capsule. It reads the description alone, so the tensor may be on any device.

use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;

/// A capsule's tensor, which lives for as long as this does.
#[pyclass(frozen, module = "stdiff._native")]
pub struct Dlpack {
    #[expect(dead_code, reason = "it is held to keep the tensor alive")]
    owner: ImportedDlpack,
    #[pyo3(get)]
    device_type: u32,
    #[pyo3(get)]
    type_code: u8,
    #[pyo3(get)]
    bits: u8,
    #[pyo3(get)]
    lanes: u16,
    #[pyo3(get)]
    shape: Vec<i64>,
    /// In elements. `None` is row-major order.
    #[pyo3(get)]
    strides: Option<Vec<i64>>,
    /// That of the first element.
    #[pyo3(get)]
    address: u64,
}

#[pymethods]
impl Dlpack {
    #[new]
    fn new(capsule: &Bound<'_, PyAny>) -> PyResult<Self> {
        let owner = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = owner.validate();
        let tensor = tensor.map_err(|error| PyBufferError::new_err(error.to_string()))?;
        let base = tensor.data_ptr().expose_provenance() as u64;
        Ok(Self {
            device_type: tensor.device().device_type.0,
            type_code: tensor.dtype().code.0,
            bits: tensor.dtype().bits,
            lanes: tensor.dtype().lanes,
            shape: tensor.shape().to_vec(),
            strides: tensor.strides().map(<[i64]>::to_vec),
            address: base.wrapping_add(tensor.byte_offset()),
            owner,
        })
    }
}
