//! Flat vectors, which ZeRO joins and cuts without regard to rows.

use super::model_state::Parameter;
use crate::catalog::Dtype;
use crate::checkpoint::format::torch::distributed::assembly::{self, Whole};
use crate::checkpoint::{Content, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::view::{self, Shaped, View};

#[derive(Clone)]
pub(super) struct Flat {
    values: View,
    pub len: u64,
}

impl Flat {
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let Some(values) = assembly::values_of(tensor) else {
            let error = Error::new(
                ErrorKind::Unsupported,
                format!("it is cut over ranks as {}", tensor.dtype()),
                "consolidate the checkpoint with zero_to_fp32.py",
            );
            return Err(error.of_tensor(tensor.name()));
        };
        let len = tensor.descriptor.elements();
        Ok(Self { values, len })
    }

    /// One after the other.
    pub fn join(parts: &[Self]) -> Result<Self> {
        let dtype = parts
            .first()
            .map_or(&Dtype::F32, |part| part.values.dtype());
        let mut len = 0u64;
        let mut shaped = Vec::new();
        for part in parts {
            if part.values.dtype() != dtype {
                return Err(Error::invalid("the ranks' partitions differ in dtype"));
            }
            len = len.saturating_add(part.len);
            shaped.push(Shaped {
                values: part.values.clone(),
                shape: std::slice::from_ref(&part.len),
            });
        }
        let values = view::concatenated(shaped, 0, dtype.clone());
        Ok(Self { values, len })
    }

    /// `len` elements from `start` on.
    pub fn run(&self, start: u64, len: u64) -> Result<Self> {
        let end = start.saturating_add(len);
        if end > self.len {
            return Err(Error::invalid(format!(
                "it needs {end} elements of a partition that has {}",
                self.len
            )));
        }
        let values = view::sliced(self.values.clone(), &[self.len], 0, start..end);
        Ok(Self { values, len })
    }

    /// The parameter that starts at `start`.
    pub fn parameter(&self, start: u64, parameter: &Parameter) -> Result<Tensor> {
        let values = self.run(start, parameter.elements)?.values;
        let whole = Whole {
            name: &parameter.name,
            dtype: values.dtype(),
            shape: &parameter.shape,
        };
        Ok(Tensor::new(whole.descriptor()?, Content::Values(values)))
    }
}
