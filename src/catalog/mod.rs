//! What a checkpoint holds, whatever its format: names, dtypes and shapes, and no values.
//!
//! This is all that alignment and the structural differ see.

mod descriptor;
mod dtype;

use std::ops::Index;

use serde::{Deserialize, Serialize};

pub(crate) use descriptor::{MAX_RANK, element_count, resized_axis};
pub use descriptor::{Storage, TensorDescriptor};
pub use dtype::Dtype;

use crate::error::{Error, Result};
use crate::names::{natural, sort_by_name};

/// The tensors of a checkpoint, with distinct names, in natural order (`h.2` before `h.10`).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<TensorDescriptor>")]
pub struct Catalog(Vec<TensorDescriptor>);

/// A tensor's place in one catalog. Ids sort as the names do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TensorId(usize);

impl TensorId {
    /// Its index in any list that is in the catalog's order.
    pub fn index(self) -> usize {
        self.0
    }
}

impl Catalog {
    /// Sorts descriptors into a catalog.
    ///
    /// # Errors
    /// If a name is repeated.
    pub fn new(mut tensors: Vec<TensorDescriptor>) -> Result<Self> {
        sort_by_name(&mut tensors, TensorDescriptor::name);
        for [first, second] in tensors.array_windows() {
            if first.name() == second.name() {
                return Err(Error::invalid("the name is repeated").of_tensor(first.name()));
            }
        }
        Ok(Self(tensors))
    }

    /// Every tensor, in natural name order.
    pub fn tensors(&self) -> &[TensorDescriptor] {
        &self.0
    }

    /// The tensor with this name.
    pub fn get(&self, name: &str) -> Option<&TensorDescriptor> {
        Some(&self[self.find(name)?])
    }

    pub(crate) fn find(&self, name: &str) -> Option<TensorId> {
        let found = self
            .0
            .binary_search_by(|tensor| natural(tensor.name(), name));
        found.ok().map(TensorId)
    }

    /// The id of every tensor, in natural name order.
    pub(crate) fn ids(&self) -> impl Iterator<Item = TensorId> + use<> {
        (0..self.0.len()).map(TensorId)
    }
}

impl Index<TensorId> for Catalog {
    type Output = TensorDescriptor;

    fn index(&self, id: TensorId) -> &TensorDescriptor {
        &self.0[id.0]
    }
}

impl TryFrom<Vec<TensorDescriptor>> for Catalog {
    type Error = Error;

    fn try_from(tensors: Vec<TensorDescriptor>) -> Result<Self> {
        Self::new(tensors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog() -> Catalog {
        let tensor = |name, len| {
            TensorDescriptor::new(name, Dtype::F32, &[len], Storage::new("m", 0, 4 * len)).unwrap()
        };
        Catalog::new(vec![tensor("h.10", 1), tensor("h.2", 2)]).unwrap()
    }

    #[test]
    fn tensors_are_sorted_and_found_by_name() {
        assert_eq!(catalog().tensors()[0].name(), "h.2");
        assert_eq!(catalog().get("h.10").unwrap().bytes(), 4);
    }

    #[test]
    fn deserializing_validates() {
        let json = serde_json::to_string(&catalog()).unwrap();
        assert_eq!(serde_json::from_str::<Catalog>(&json).unwrap(), catalog());

        let edits = [
            ("h.10", "h.2"),
            ("h.10", ""),
            ("[2]", "[3]"),
            ("\"length\":8", "\"length\":9"),
        ];
        for (good, bad) in edits {
            let edited = json.replace(good, bad);
            assert!(serde_json::from_str::<Catalog>(&edited).is_err(), "{bad}");
        }
    }
}
