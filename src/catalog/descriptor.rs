//! One tensor's name, dtype, shape and storage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Dtype;
use crate::error::{Error, Result};

/// The most axes that a tensor may have, as in NumPy 2.
pub(crate) const MAX_RANK: usize = 64;

/// The size of `C128`.
const WIDEST_ELEMENT_BITS: u64 = 128;

/// Where a tensor is stored, as one run of bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Storage {
    /// The file, or the member of an archive.
    pub member: Arc<str>,
    /// The first byte, counted from the member's start.
    pub offset: u64,
    /// The number of bytes.
    pub length: u64,
}

impl Storage {
    /// `length` bytes at `offset` in `member`.
    pub fn new(member: impl Into<Arc<str>>, offset: u64, length: u64) -> Self {
        Self {
            member: member.into(),
            offset,
            length,
        }
    }
}

/// One tensor's name, type, shape and place. Every value of this type has been validated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct TensorDescriptor {
    name: Arc<str>,
    dtype: Dtype,
    shape: Arc<[u64]>,
    bytes: u64,
    storage: Option<Storage>,
}

impl TensorDescriptor {
    /// Describes a stored tensor.
    ///
    /// # Errors
    /// If the name is empty, the rank is past 64, or the storage's length does not fit the shape.
    pub fn new(name: &str, dtype: Dtype, shape: &[u64], storage: Storage) -> Result<Self> {
        Self::with_shared_shape(name, dtype, shape.into(), storage)
    }

    /// As [`Self::new`], without a copy of the shape.
    pub(crate) fn with_shared_shape(
        name: &str,
        dtype: Dtype,
        shape: Arc<[u64]>,
        storage: Storage,
    ) -> Result<Self> {
        Self::try_from(Unchecked {
            name: name.into(),
            dtype,
            shape,
            bytes: storage.length,
            storage: Some(storage),
        })
    }

    /// Describes a tensor that is not one run of bytes: a strided view, or a weight with its scales.
    pub(crate) fn computed(name: &str, dtype: Dtype, shape: &[u64], bytes: u64) -> Result<Self> {
        Self::try_from(Unchecked {
            name: name.into(),
            dtype,
            shape: shape.into(),
            bytes,
            storage: None,
        })
    }

    pub(crate) fn set_name(&mut self, name: &str) {
        self.name = name.into();
    }

    /// The name, without a copy of its text.
    pub(crate) fn shared_name(&self) -> Arc<str> {
        self.name.clone()
    }

    /// The tensor's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    /// Its shape, outermost axis first. A scalar's is empty.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The product of its shape.
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// The bytes that it takes, with its scales if it is quantized.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Where it is stored, if that is one run of bytes.
    pub fn storage(&self) -> Option<&Storage> {
        self.storage.as_ref()
    }
}

/// A descriptor's fields, from a caller or from JSON, before they are validated.
#[derive(Deserialize)]
struct Unchecked {
    name: Arc<str>,
    dtype: Dtype,
    shape: Arc<[u64]>,
    bytes: u64,
    storage: Option<Storage>,
}

impl TryFrom<Unchecked> for TensorDescriptor {
    type Error = Error;

    fn try_from(fields: Unchecked) -> Result<Self> {
        if fields.name.is_empty() {
            return Err(Error::invalid("a tensor has an empty name"));
        }
        fields
            .check_size()
            .map_err(|error| error.of_tensor(&fields.name))?;
        let Unchecked {
            name,
            dtype,
            shape,
            bytes,
            storage,
        } = fields;
        Ok(Self {
            name,
            dtype,
            shape,
            bytes,
            storage,
        })
    }
}

impl Unchecked {
    /// Fails unless the shape, the number of bytes and the storage agree.
    fn check_size(&self) -> Result<()> {
        let Self {
            dtype,
            shape,
            bytes,
            ..
        } = self;
        let elements = element_count(shape)?;
        if let Some(bits) = dtype.bits() {
            let needed_bits = u128::from(elements) * u128::from(bits);
            if needed_bits != u128::from(*bytes) * 8 {
                let needed = needed_bits as f64 / 8.0;
                return Err(Error::invalid(format!(
                    "its size does not fit its shape: {dtype} {shape:?} takes {needed} bytes, found {bytes}"
                )));
            }
        }
        if let Some(storage) = &self.storage {
            let overflows = storage.offset.checked_add(*bytes).is_none();
            if storage.length != *bytes || overflows {
                return Err(Error::invalid(format!(
                    "its storage cannot hold its {bytes} bytes"
                )));
            }
        }
        Ok(())
    }
}

/// The number of elements in a shape that is within the limits.
pub(crate) fn element_count(shape: &[u64]) -> Result<u64> {
    if shape.len() > MAX_RANK {
        return Err(Error::limit(format!(
            "rank {} is past the limit of {MAX_RANK}",
            shape.len()
        )));
    }
    // Zero-length axes are left out, and room is kept for the widest element in bits,
    // so that no stride or offset computed from a valid shape can overflow.
    let mut bits = WIDEST_ELEMENT_BITS;
    for &len in shape {
        bits = bits
            .checked_mul(len.max(1))
            .ok_or_else(|| Error::invalid(format!("the size of shape {shape:?} overflows")))?;
    }
    Ok(shape.iter().product())
}

/// The axis in which two shapes differ, if they differ in just one.
pub(crate) fn resized_axis(before: &[u64], after: &[u64]) -> Option<usize> {
    if before.len() != after.len() {
        return None;
    }
    let mut differing = (0..before.len()).filter(|&axis| before[axis] != after[axis]);
    match (differing.next(), differing.next()) {
        (Some(axis), None) => Some(axis),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tensor(name: &str, shape: &[u64], length: u64) -> Result<TensorDescriptor> {
        TensorDescriptor::new(name, Dtype::F32, shape, Storage::new("m", 0, length))
    }

    #[test]
    fn scalars_and_empty_shapes_are_valid() {
        assert_eq!(tensor("a", &[], 4).unwrap().elements(), 1);
        assert_eq!(tensor("a", &[0, 3], 0).unwrap().elements(), 0);
    }

    #[test]
    fn nonsense_is_refused() {
        assert!(tensor("", &[1], 4).is_err());
        assert!(tensor("a", &[2], 4).is_err());
        assert!(tensor("a", &[1; 65], 4).is_err());
        assert!(tensor("a", &[0, 1 << 62, 8], 0).is_err());
    }
}
