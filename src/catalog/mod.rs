//! What a checkpoint holds, whatever its format: validated descriptors in natural name order.

mod dtype;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::names::{natural, sort_by_name};
pub use dtype::Dtype;

use crate::error::{Error, Result};

pub(crate) const MAX_RANK: usize = 64;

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

    fn try_from(
        Unchecked {
            name,
            dtype,
            shape,
            bytes,
            storage,
        }: Unchecked,
    ) -> Result<Self> {
        let fault = |cause: String| Err(Error::invalid(cause).of_tensor(&name));
        if name.is_empty() {
            return Err(Error::invalid("a tensor has an empty name"));
        }
        let elements = element_count(&shape).map_err(|error| error.of_tensor(&name))?;
        if let Some(bits) = dtype.bits() {
            let needed = u128::from(elements) * u128::from(bits);
            if needed != u128::from(bytes) * 8 {
                let needed = needed as f64 / 8.0;
                return fault(format!(
                    "its size does not fit its shape: {dtype} {shape:?} takes {needed} bytes, found {bytes}"
                ));
            }
        }
        if storage
            .as_ref()
            .is_some_and(|run| run.length != bytes || run.offset.checked_add(bytes).is_none())
        {
            return fault(format!("its storage cannot hold its {bytes} bytes"));
        }
        Ok(Self {
            name,
            dtype,
            shape,
            bytes,
            storage,
        })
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
    let in_bits = shape
        .iter()
        .try_fold(128u64, |product, &len| product.checked_mul(len.max(1)));
    in_bits
        .map(|_| shape.iter().product())
        .ok_or_else(|| Error::invalid(format!("the size of shape {shape:?} overflows")))
}

impl TensorDescriptor {
    /// Describes a stored tensor.
    ///
    /// # Errors
    /// If the name is empty, the rank is past 64, or the storage's length does not fit the shape.
    pub fn new(name: &str, dtype: Dtype, shape: &[u64], storage: Storage) -> Result<Self> {
        Unchecked {
            name: name.into(),
            dtype,
            shape: shape.into(),
            bytes: storage.length,
            storage: Some(storage),
        }
        .try_into()
    }

    /// Describes a tensor that is not one run of bytes: a strided view, or a weight with its scales.
    pub(crate) fn computed(name: &str, dtype: Dtype, shape: &[u64], bytes: u64) -> Result<Self> {
        Unchecked {
            name: name.into(),
            dtype,
            shape: shape.into(),
            bytes,
            storage: None,
        }
        .try_into()
    }

    pub(crate) fn with_prefix(mut self, prefix: &str) -> Self {
        self.name = format!("{prefix}{}", self.name).into();
        self
    }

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

/// The tensors of a checkpoint, with distinct names, in natural order (`h.2` before `h.10`).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<TensorDescriptor>")]
pub struct Catalog(Vec<TensorDescriptor>);

impl TryFrom<Vec<TensorDescriptor>> for Catalog {
    type Error = Error;

    fn try_from(tensors: Vec<TensorDescriptor>) -> Result<Self> {
        Self::new(tensors)
    }
}

/// Sorts tensors into natural name order, and fails if a name is repeated.
pub(crate) fn put_in_order<T>(tensors: &mut [T], name: fn(&T) -> &str) -> Result<()> {
    sort_by_name(tensors, name);
    let repeated = tensors
        .windows(2)
        .find(|pair| name(&pair[0]) == name(&pair[1]));
    repeated.map_or(Ok(()), |pair| {
        Err(Error::invalid("the name is repeated").of_tensor(name(&pair[0])))
    })
}

impl Catalog {
    /// Sorts descriptors into a catalog.
    ///
    /// # Errors
    /// If a name is repeated.
    pub fn new(mut tensors: Vec<TensorDescriptor>) -> Result<Self> {
        put_in_order(&mut tensors, TensorDescriptor::name).map(|()| Self(tensors))
    }

    /// Every tensor, in natural name order.
    pub fn tensors(&self) -> &[TensorDescriptor] {
        &self.0
    }

    /// The tensor with this name.
    pub fn get(&self, name: &str) -> Option<&TensorDescriptor> {
        self.0
            .binary_search_by(|tensor| natural(&tensor.name, name))
            .ok()
            .map(|index| &self.0[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tensor(name: &str, shape: &[u64], length: u64) -> Result<TensorDescriptor> {
        TensorDescriptor::new(name, Dtype::F32, shape, Storage::new("m", 0, length))
    }

    #[test]
    fn scalars_and_empty_shapes_are_valid_and_nonsense_is_not() {
        assert_eq!(tensor("a", &[], 4).unwrap().elements(), 1);
        assert_eq!(tensor("a", &[0, 3], 0).unwrap().elements(), 0);
        assert!(tensor("", &[1], 4).is_err());
        assert!(tensor("a", &[2], 4).is_err());
        assert!(tensor("a", &[1; 65], 4).is_err());
        assert!(tensor("a", &[0, 1 << 62, 8], 0).is_err());
    }

    #[test]
    fn deserializing_validates_and_sorts() {
        let catalog = Catalog::new(vec![
            tensor("h.10", &[1], 4).unwrap(),
            tensor("h.2", &[2], 8).unwrap(),
        ])
        .unwrap();
        assert_eq!(catalog.tensors()[0].name(), "h.2");
        assert_eq!(catalog.get("h.10").unwrap().bytes(), 4);
        let json = serde_json::to_string(&catalog).unwrap();
        assert_eq!(serde_json::from_str::<Catalog>(&json).unwrap(), catalog);
        for (good, bad) in [
            ("h.10", "h.2"),
            ("h.10", ""),
            ("[2]", "[3]"),
            ("\"length\":8", "\"length\":9"),
        ] {
            assert!(
                serde_json::from_str::<Catalog>(&json.replace(good, bad)).is_err(),
                "{bad}"
            );
        }
    }
}
