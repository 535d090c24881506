//! The job that hands a checkpoint's values to the caller.

use super::content::{CHUNK_ELEMENTS, Chunk, chunks};
use crate::catalog::{Catalog, Dtype};
use crate::checkpoint::{Checkpoint, Content, TensorRef};
use crate::error::{Error, ErrorKind, Result};
use crate::transform;
use crate::view::View;

/// A checkpoint's tensors as a model would load them: decoded, and a GGUF file's under their Hugging
/// Face names and in that layout, unless it was opened with [`raw`](crate::OpenOptions::raw).
#[derive(Debug, Clone)]
pub struct Weights {
    checkpoint: Checkpoint,
}

impl Weights {
    /// Reads no values yet.
    ///
    /// # Errors
    /// If it is a fingerprint, which has none.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        super::needs_elements::refuse(checkpoint, "loading")?;
        Ok(Self {
            checkpoint: transform::as_loaded(checkpoint)?,
        })
    }

    /// Their names and shapes, and the dtypes that they are stored in.
    pub fn catalog(&self) -> &Catalog {
        self.checkpoint.catalog()
    }

    /// The dtype in which [`Self::read`] gives a tensor. That of a quantized one is a float.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be decoded.
    pub fn dtype(&self, name: &str) -> Result<&Dtype> {
        Ok(self.values(self.tensor(name)?)?.dtype())
    }

    /// Fills `out` with all of a tensor's elements, little-endian and in row-major order.
    ///
    /// # Errors
    /// As [`Self::dtype`], and if `out` has another size, or the input cannot be read or has changed.
    pub fn read(&self, name: &str, out: &mut [u8]) -> Result<()> {
        let tensor = self.tensor(name)?;
        let values = self.values(tensor)?;
        let size = values.dtype().size();
        let bytes = tensor.elements().saturating_mul(size as u64);
        if out.len() as u64 != bytes {
            let cause = format!(
                "it takes {bytes} bytes, and room for {} was given",
                out.len()
            );
            return Err(Error::usage(cause, "go by its shape and its dtype").of_tensor(name));
        }
        values.announce();
        for Chunk { start, count } in chunks(0..tensor.elements(), CHUNK_ELEMENTS) {
            let buffer = values.take(start, count)?;
            out[start as usize * size..][..buffer.len()].copy_from_slice(&buffer);
        }
        self.checkpoint.verify()
    }

    fn tensor(&self, name: &str) -> Result<TensorRef<'_>> {
        match self.catalog().find(name) {
            Some(id) => Ok(self.checkpoint.tensor(id)),
            None => Err(self.error(ErrorKind::NotFound, name, "there is no such tensor")),
        }
    }

    fn values<'a>(&self, tensor: TensorRef<'a>) -> Result<&'a View> {
        let cause = match tensor.content {
            Content::Values(values) => return Ok(values),
            Content::Unknown(reason) => reason.to_string(),
            _ => format!("stdiff cannot decode {}", tensor.dtype()),
        };
        Err(self.error(ErrorKind::Unsupported, tensor.descriptor.name(), &cause))
    }

    fn error(&self, kind: ErrorKind, name: &str, cause: &str) -> Error {
        let error = Error::new(
            kind,
            cause,
            "`stdiff inspect` lists the tensors and their dtypes",
        );
        error.of_tensor(name).in_file(self.checkpoint.source())
    }
}
