//! The stored tensors of one quantized weight, and the checks that they fit together.
//!
//! A view trusts its caller to read within it. So a scheme gets a part's values only from the
//! methods here, which check the part's shape first.

use std::fmt::Display;

use foldhash::HashMap;
use serde::de::DeserializeOwned;

use super::affine::GroupIndex;
use super::codes::{WORD_BITS, as_floats};
use super::decode_error::{DecodeError, DecodeResult, undecodable};
use super::shape::{Rows, Size};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::error::{Error, ErrorKind};
use crate::kernel::Elements;
use crate::view::View;

/// Bounds the JSON that is read for each weight while a checkpoint is opened.
const MAX_JSON_BYTES: u64 = 1 << 16;

/// A checkpoint's tensors, to be found by name.
pub(super) struct NameIndex<'a> {
    tensors: &'a [Tensor],
    by_name: HashMap<&'a str, usize>,
}

impl<'a> NameIndex<'a> {
    pub fn new(tensors: &'a [Tensor]) -> Self {
        let names = tensors.iter().map(Tensor::name);
        Self {
            tensors,
            by_name: names.zip(0..).collect(),
        }
    }

    /// The index of the tensor whose name is `stem` followed by `ending`.
    pub fn find(&self, stem: &str, ending: &str) -> Option<usize> {
        let name = format!("{stem}{ending}");
        self.by_name.get(name.as_str()).copied()
    }

    pub fn tensor(&self, index: usize) -> &'a Tensor {
        &self.tensors[index]
    }
}

/// The tensors whose names start with one stem. A scheme *claims* each part that it accounts for.
pub(super) struct Parts<'a> {
    names: &'a NameIndex<'a>,
    /// Such as `model.layers.0.mlp.up_proj.`, with its separator.
    stem: &'a str,
    /// In the order in which they were claimed, which is how an error lists them.
    claimed: Vec<&'a Tensor>,
    /// The weight's shape, once the scheme knows it.
    shape: Option<Vec<u64>>,
}

impl<'a> Parts<'a> {
    pub fn new(names: &'a NameIndex<'a>, stem: &'a str) -> Self {
        Self {
            names,
            stem,
            claimed: Vec::new(),
            shape: None,
        }
    }

    /// The module's name, as configs spell it.
    pub fn module(&self) -> &'a str {
        self.stem.trim_end_matches(['.', '_'])
    }

    /// Records the weight's shape, which it keeps even if it is then not decoded.
    pub fn state_shape(&mut self, shape: Vec<u64>) {
        self.shape = Some(shape);
    }

    pub fn stated_shape(&self) -> Option<&[u64]> {
        self.shape.as_deref()
    }

    /// The part whose name has this ending, without a claim to it.
    pub fn get(&self, ending: &str) -> Option<&'a Tensor> {
        let index = self.names.find(self.stem, ending)?;
        Some(self.names.tensor(index))
    }

    /// Claims the part whose name has this ending, if there is one.
    pub fn claim(&mut self, ending: &str) -> Option<&'a Tensor> {
        let part = self.get(ending)?;
        self.claimed.push(part);
        Some(part)
    }

    /// Claims the part whose name has this ending, which must be there.
    pub fn claim_required(&mut self, ending: &str) -> DecodeResult<&'a Tensor> {
        self.claim(ending)
            .ok_or_else(|| self.damaged(format!("its part {}{ending} is missing", self.stem)))
    }

    /// Claims the first of the scheme's `anchors` that is there. The weight was found by one of them.
    pub fn claim_anchor(&mut self, anchors: &[&str]) -> &'a Tensor {
        for ending in anchors {
            if let Some(part) = self.claim(ending) {
                return part;
            }
        }
        unreachable!("the anchor is among the parts")
    }

    /// Whether the scheme has claimed this part.
    pub fn was_claimed(&self, part: &Tensor) -> bool {
        self.claimed
            .iter()
            .any(|claimed| claimed.name() == part.name())
    }

    /// The shape of a part or of the weight, which must have an axis, as rows.
    pub fn rows<'s>(&self, shape: &'s [u64]) -> DecodeResult<Rows<'s>> {
        Rows::of(shape).ok_or_else(|| self.disagree("a weight is no scalar"))
    }

    /// The size of a part that must be a matrix.
    pub fn matrix(&self, part: &Tensor) -> DecodeResult<Size> {
        match *part.shape() {
            [rows, columns] => Ok(Size { rows, columns }),
            _ => Err(self.disagree(format_args!("{} should have two axes", part.name()))),
        }
    }

    /// A part's values, to be read as the bytes that they are stored in.
    pub fn stored(&self, part: &Tensor) -> DecodeResult<View> {
        match part.values() {
            Some(values) => Ok(values.clone()),
            None => Err(undecodable_dtype(part)),
        }
    }

    /// A part's values as numbers, where the weight takes its shape from the part.
    ///
    /// Weights are decoded in `f32`. Two values of a wider dtype could round to the same one there,
    /// and weights that differ would compare equal.
    pub fn values(&self, part: &Tensor) -> DecodeResult<View> {
        let values = self.stored(part)?;
        if !Elements::fits_f32(values.dtype()) {
            return Err(undecodable_dtype(part));
        }
        Ok(values)
    }

    /// A part's values as numbers, if it has this shape.
    pub fn shaped(&self, part: &Tensor, shape: &[u64]) -> DecodeResult<View> {
        self.check_shape(part, shape)?;
        self.values(part)
    }

    /// A part's values, if it has this shape and one of these dtypes. An error names the first.
    pub fn typed(&self, part: &Tensor, dtypes: &[Dtype], shape: &[u64]) -> DecodeResult<View> {
        if !dtypes.contains(part.dtype()) {
            return Err(self.disagree(format_args!("{} should be {}", part.name(), dtypes[0])));
        }
        self.check_shape(part, shape)?;
        self.stored(part)
    }

    /// The part may have more or fewer axes of length 1.
    fn check_shape(&self, part: &Tensor, shape: &[u64]) -> DecodeResult<()> {
        if !shapes_agree(part.shape(), shape) {
            return Err(self.disagree(format_args!("{} should be {shape:?}", part.name())));
        }
        Ok(())
    }

    /// A part's 32-bit words, if they pack these rows of codes, each row from a new word on.
    pub fn words(&self, part: &Tensor, codes: Rows, bits: u64) -> DecodeResult<View> {
        let words_in_row = (codes.columns * bits).div_ceil(WORD_BITS);
        let shape = codes.with_columns(words_in_row).shape();
        self.typed(part, &[Dtype::I32, Dtype::U32], &shape)
    }

    /// Scales of this shape. Bytes are read as `byte_dtype`.
    pub fn scales(&self, part: &Tensor, shape: &[u64], byte_dtype: &Dtype) -> DecodeResult<View> {
        let values = self.shaped(part, shape)?;
        match part.dtype() {
            Dtype::U8 => Ok(as_floats(values, byte_dtype)),
            dtype if dtype.is_integer() => {
                Err(undecodable(format_args!("scales of dtype {dtype}")))
            }
            _ => Ok(values),
        }
    }

    /// The JSON in a part of bytes. An error calls it `what`.
    pub fn json<T: DeserializeOwned>(&self, part: &Tensor, what: &str) -> DecodeResult<T> {
        // A part that is past the limit fails the check of its shape.
        let len = part.descriptor.elements().min(MAX_JSON_BYTES);
        let bytes = self.typed(part, &[Dtype::U8], &[len])?;
        let json = bytes.take(0, len as usize)?;
        serde_json::from_slice(&json)
            .map_err(|error| self.disagree(format_args!("bad {what}: {error}")))
    }

    /// A part that gives the group of each of `columns` columns.
    pub fn group_index(&self, part: &Tensor, columns: u64) -> DecodeResult<GroupIndex> {
        Ok(GroupIndex {
            groups: self.typed(part, &[Dtype::I32], &[columns])?,
            name: part.name().to_owned(),
        })
    }

    /// The error for parts that do not fit each other or the config.
    pub fn disagree(&self, expectation: impl Display) -> DecodeError {
        let found: Vec<String> = self
            .claimed
            .iter()
            .map(|part| format!("{} is {} {:?}", part.name(), part.dtype(), part.shape()))
            .collect();
        let found = found.join(", ");
        self.damaged(format!(
            "its quantized parts disagree ({expectation}): {found}"
        ))
    }

    fn damaged(&self, cause: String) -> DecodeError {
        let advice = "the checkpoint or its quantization_config is damaged; --raw compares the tensors as stored";
        let error = Error::new(ErrorKind::Invalid, cause, advice);
        DecodeError::Damaged(error.of_tensor(self.module()))
    }
}

fn undecodable_dtype(part: &Tensor) -> DecodeError {
    undecodable(format_args!("parts of dtype {}", part.dtype()))
}

/// Shapes of one rank must be equal, so that a row is not taken for a column.
fn shapes_agree(found: &[u64], expected: &[u64]) -> bool {
    if found.len() == expected.len() {
        return found == expected;
    }
    let found = found.iter().filter(|&&len| len != 1);
    let expected = expected.iter().filter(|&&len| len != 1);
    found.eq(expected)
}
