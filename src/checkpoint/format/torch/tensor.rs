//! A tensor as torch has it, a strided view of a storage, turned into one of ours.

use super::dtype;
use super::storage::{Extent, StorageRef, Storages};
use super::unread::Unread;
use crate::catalog::{Dtype, Storage, TensorDescriptor, element_count};
use crate::checkpoint::{Content, Tensor};
use crate::error::{Error, Result};
use crate::view::{self, View};

/// The sign of a little-endian float, in its last byte.
const SIGN_BIT: u8 = 0x80;
const F4_PER_BYTE: u64 = 2;
const NEGATED_KIND: &str = "lazily negated tensor of this dtype";

/// All that a pickle says of a dense tensor.
pub(super) struct StridedTensor<'a> {
    pub storage: StorageRef<'a>,
    pub geometry: Geometry,
    /// A global such as `torch.uint16`. Without one, the dtype is the storage's.
    pub stated_dtype: Option<&'a str>,
    pub signs: LazySigns,
}

/// Which elements of its storage a tensor has. The offset and the strides count elements.
pub(super) struct Geometry {
    pub offset: u64,
    pub shape: Vec<u64>,
    pub strides: Vec<u64>,
}

/// What torch has noted on a tensor, and not yet done to the values in its storage.
#[derive(Clone, Copy, Default)]
pub(super) struct LazySigns {
    pub negated: bool,
    pub conjugated: bool,
}

impl StridedTensor<'_> {
    pub fn into_tensor(self, name: &str, storages: &Storages) -> Result<Tensor> {
        let Some(stated) = self.stated_dtype else {
            return match self.storage.dtype.clone() {
                Some(dtype) => self.with_values(name, dtype, storages),
                None => self
                    .unread("storage of this class", "dense")
                    .into_tensor(name),
            };
        };
        if let Some(dtype) = dtype::named(stated) {
            self.with_values(name, dtype, storages)
        } else if stated == dtype::F4_PAIR && !self.geometry.shape.is_empty() {
            self.with_f4_values(name, storages)
        } else if let Some(element_size) = dtype::undecoded_size(stated) {
            self.with_bytes(name, stated, element_size, storages)
        } else {
            self.unread("tensor of this dtype", "dense")
                .into_tensor(name)
        }
    }

    /// Our name for the type of its elements, or else torch's.
    pub fn dtype_name(&self) -> String {
        match self.stated_dtype {
            Some(stated) => dtype::of_global(stated).to_string(),
            None => self.storage.dtype_name().to_owned(),
        }
    }

    /// This tensor without its values. `qualifier` goes before the name of its dtype.
    pub fn unread(&self, kind: &'static str, qualifier: &str) -> Unread {
        Unread {
            kind,
            dtype: format!("{qualifier} {}", self.dtype_name()),
            shape: self.geometry.shape.clone(),
        }
    }

    fn with_values(&self, name: &str, dtype: Dtype, storages: &Storages) -> Result<Tensor> {
        let Geometry { shape, strides, .. } = &self.geometry;
        let element_size = dtype.size() as u64;
        let Extent { store, range } = self.locate(element_size, storages)?;
        // Only in a float of 16 bits or more is negation always a flip of the top bit.
        if self.signs.negated && (dtype.is_integer() || element_size == 1) {
            return self.unread(NEGATED_KIND, "negated").into_tensor(name);
        }

        let mut values = view::stored(store.clone(), range.clone(), &dtype);
        if storages.big_endian {
            values = view::byte_swapped(values);
        }
        values = self.signs.apply(values, &dtype);
        values = view::strided(values, 0, shape, strides);

        let bytes = element_count(shape)? * element_size;
        let descriptor = if self.geometry.is_contiguous() {
            let storage = Storage::new(store.name(), range.start, bytes);
            TensorDescriptor::new(name, dtype, shape, storage)?
        } else {
            TensorDescriptor::computed(name, dtype, shape, bytes)?
        };
        Ok(Tensor::new(descriptor, Content::Values(values)))
    }

    /// torch counts pairs of `F4`. We count values, as safetensors does, so the last axis doubles.
    fn with_f4_values(&self, name: &str, storages: &Storages) -> Result<Tensor> {
        let Extent { store, range } = self.locate(1, storages)?;
        if self.signs.negated {
            return self.unread(NEGATED_KIND, "negated").into_tensor(name);
        }
        let bytes = element_count(&self.geometry.shape)?;
        let mut shape = self.geometry.shape.clone();
        if let Some(last) = shape.last_mut() {
            *last *= F4_PER_BYTE;
        }
        let descriptor = TensorDescriptor::computed(name, Dtype::F4, &shape, bytes)?;
        let stored = view::stored(store, range, &Dtype::F4);
        let values = self.geometry.gather_pieces(stored, F4_PER_BYTE);
        Ok(Tensor::new(descriptor, Content::Values(values)))
    }

    /// A tensor whose dtype we know the size of, and cannot decode.
    fn with_bytes(
        &self,
        name: &str,
        dtype_name: &str,
        element_size: u64,
        storages: &Storages,
    ) -> Result<Tensor> {
        let shape = &self.geometry.shape;
        let Extent { store, range } = self.locate(element_size, storages)?;
        let is_complex32 = dtype::COMPLEX32.contains(&dtype_name);
        if self.signs.negated && !is_complex32 {
            return self.unread(NEGATED_KIND, "negated").into_tensor(name);
        }
        if storages.big_endian && element_size > 1 {
            let unread = self.unread("big-endian tensor of this dtype", "big-endian");
            return unread.into_tensor(name);
        }
        let dtype = Dtype::Encoded(dtype_name.into());
        let bytes = element_count(shape)? * element_size;
        let descriptor = TensorDescriptor::computed(name, dtype, shape, bytes)?;

        let mut stored = view::stored(store, range, &Dtype::U8);
        if is_complex32 {
            stored = self.signs.apply_to_complex32(stored);
        }
        let view = self.geometry.gather_pieces(stored, element_size);
        Ok(Tensor::new(descriptor, Content::Bytes(view)))
    }

    /// The bytes from the tensor's first element to its last. Fails unless its storage holds them.
    fn locate(&self, element_size: u64, storages: &Storages) -> Result<Extent> {
        let Geometry {
            offset,
            shape,
            strides,
        } = &self.geometry;
        let Extent { store, range } = storages.find(&self.storage)?;
        let base = range.start;
        if element_count(shape)? == 0 {
            let range = base..base;
            return Ok(Extent { store, range });
        }
        let held = (range.end - base) / element_size;
        match self.geometry.last_index() {
            Some(last) if last < held => {
                let range = base + offset * element_size..base + (last + 1) * element_size;
                Ok(Extent { store, range })
            }
            _ => Err(Error::invalid(format!(
                "offset {offset}, shape {shape:?} and strides {strides:?} leave its storage of {held} elements"
            ))),
        }
    }
}

impl Geometry {
    /// The tensor in row-major order, where `stored` delivers each element as several pieces.
    fn gather_pieces(&self, stored: View, pieces_per_element: u64) -> View {
        // The pieces become one more axis, the innermost.
        let mut shape = self.shape.clone();
        shape.push(pieces_per_element);
        let mut strides: Vec<u64> = self
            .strides
            .iter()
            .map(|stride| stride.saturating_mul(pieces_per_element))
            .collect();
        strides.push(1);
        view::strided(stored, 0, &shape, &strides)
    }

    /// The index in the storage of the tensor's last element; `None` if that overflows.
    fn last_index(&self) -> Option<u64> {
        let mut index = self.offset;
        for (len, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = len.saturating_sub(1).checked_mul(stride)?;
            index = index.checked_add(reach)?;
        }
        Some(index)
    }

    /// Whether the elements are one run in row-major order. An axis of length 1 may have any stride.
    fn is_contiguous(&self) -> bool {
        let row_major = view::row_major(&self.shape);
        (0..self.shape.len())
            .all(|axis| self.shape[axis] == 1 || self.strides[axis] == row_major[axis])
    }
}

impl LazySigns {
    /// Flips the signs that are due in `values`, which are real or complex floats.
    fn apply(self, values: View, dtype: &Dtype) -> View {
        let conjugated = self.conjugated && dtype.is_complex();
        if !self.negated && !conjugated {
            return values;
        }
        // The last float of an element is a real number, or the imaginary part of a complex one.
        let last_mask = sign_mask(self.negated != conjugated);
        let real_part_mask = sign_mask(self.negated && dtype.is_complex());
        let size = dtype.size();
        view::map_bytes(values, move |bytes| {
            for element in bytes.chunks_exact_mut(size) {
                element[size / 2 - 1] ^= real_part_mask;
                element[size - 1] ^= last_mask;
            }
        })
    }

    /// As [`Self::apply`], on the bytes of `complex32` elements. A read may start within an element.
    fn apply_to_complex32(self, bytes: View) -> View {
        let real_part_mask = sign_mask(self.negated);
        let imaginary_part_mask = sign_mask(self.negated != self.conjugated);
        let masks = [0, real_part_mask, 0, imaginary_part_mask];
        view::derived(bytes, Dtype::U8, move |source, start, out| {
            source.read(start, out)?;
            for (position, byte) in (start..).zip(out) {
                *byte ^= masks[(position % masks.len() as u64) as usize];
            }
            Ok(())
        })
    }
}

fn sign_mask(flip: bool) -> u8 {
    if flip { SIGN_BIT } else { 0 }
}
