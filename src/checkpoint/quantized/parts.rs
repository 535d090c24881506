//! The stored tensors of one quantized weight, and the checks that they fit together.

use foldhash::HashMap;

use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::code_table;
use crate::view::{self, Packing, View};

/// A weight as a scheme decodes it.
pub(super) struct Weight {
    pub dtype: String,
    pub shape: Vec<u64>,
    pub values: View,
}

/// The tensors whose names start with one stem. It remembers which were asked for.
pub(super) struct Parts<'a> {
    pub tensors: &'a [Tensor],
    pub by_name: &'a HashMap<&'a str, usize>,
    /// Such as `model.layers.0.mlp.up_proj.`, with its separator.
    pub stem: &'a str,
    pub used: Vec<usize>,
}

/// An option that we do not know. The weight is then not compared, rather than guessed at.
pub(super) fn unknown(option: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, option.to_string(), "")
}

impl<'a> Parts<'a> {
    /// The module's name, as configs spell it.
    pub fn module(&self) -> &'a str {
        self.stem.trim_end_matches(['.', '_'])
    }

    pub fn optional(&mut self, part: &str) -> Option<&'a Tensor> {
        let at = *self.by_name.get(&*format!("{}{part}", self.stem))?;
        self.used.push(at);
        Some(&self.tensors[at])
    }

    pub fn required(&mut self, part: &str) -> Result<&'a Tensor> {
        self.optional(part)
            .ok_or_else(|| self.fault(format!("its part {}{part} is missing", self.stem)))
    }

    fn fault(&self, cause: String) -> Error {
        let advice = "the checkpoint or its quantization_config is damaged; --raw compares the tensors as stored";
        Error::new(ErrorKind::Invalid, cause, advice).of_tensor(self.module())
    }

    /// The error for parts that do not fit each other or the config.
    pub fn disagree(&self, expectation: impl std::fmt::Display) -> Error {
        let parts = self.used.iter().map(|&at| &self.tensors[at]);
        let parts: Vec<_> = parts
            .map(|part| format!("{} is {} {:?}", part.name(), part.dtype(), part.shape()))
            .collect();
        self.fault(format!(
            "its quantized parts disagree ({expectation}): {}",
            parts.join(", ")
        ))
    }

    /// A part's values, if it has this shape. It may have more or fewer axes of length 1.
    pub fn shaped(&self, part: &Tensor, shape: &[u64]) -> Result<View> {
        let long = |shape: &'_ [u64]| {
            shape
                .iter()
                .copied()
                .filter(|&len| len != 1)
                .collect::<Vec<_>>()
        };
        if long(part.shape()) != long(shape)
            || (part.shape().len() == shape.len() && part.shape() != shape)
        {
            return Err(self.disagree(format_args!("{} should be {shape:?}", part.name())));
        }
        part.values()
            .cloned()
            .ok_or_else(|| unknown(format_args!("parts of dtype {}", part.dtype())))
    }

    /// A part's values, if it has this shape and one of these dtypes.
    pub fn typed(&self, part: &Tensor, dtypes: &[Dtype], shape: &[u64]) -> Result<View> {
        if !dtypes.contains(part.dtype()) {
            return Err(self.disagree(format_args!("{} should be {}", part.name(), dtypes[0])));
        }
        self.shaped(part, shape)
    }

    /// Rows of 32-bit words, each packing `count` codes.
    pub fn words(&self, part: &Tensor, rows: &[u64], count: u64, bits: u64) -> Result<View> {
        self.typed(
            part,
            &[Dtype::I32, Dtype::U32],
            &[rows, &[(count * bits).div_ceil(32)]].concat(),
        )
    }

    /// A part's leading axes and its last.
    pub fn rows(&self, part: &'a Tensor) -> Result<(&'a [u64], u64)> {
        part.shape()
            .split_last()
            .map(|(&last, rows)| (rows, last))
            .ok_or_else(|| self.disagree("a weight is no scalar"))
    }

    pub fn matrix(&self, part: &Tensor) -> Result<(u64, u64)> {
        match *part.shape() {
            [rows, columns] => Ok((rows, columns)),
            _ => Err(self.disagree(format_args!("{} should have two axes", part.name()))),
        }
    }

    /// Scales of this shape. Bytes are read as `byte_dtype`.
    pub fn scales(&self, part: &Tensor, shape: &[u64], byte_dtype: &Dtype) -> Result<View> {
        let values = self.shaped(part, shape)?;
        match part.dtype() {
            Dtype::U8 => Ok(as_floats(values, byte_dtype)),
            dtype if dtype.is_integer() => Err(unknown(format_args!("scales of dtype {dtype}"))),
            _ => Ok(values),
        }
    }
}

/// The codes in rows of `columns`, each row padded to whole elements of `packed`.
pub(super) fn codes(packed: View, columns: u64, bits: u64) -> View {
    let row_bytes = (columns * bits).next_multiple_of(packed.dtype().size() as u64 * 8) / 8;
    view::unpacked(
        packed,
        Packing {
            bits: bits as u32,
            columns,
            row_bytes,
            high_first: false,
        },
    )
}

/// Codes as the values of a small float dtype.
pub(super) fn as_floats(codes: View, dtype: &Dtype) -> View {
    view::lookup(
        codes,
        code_table(dtype).expect("a float dtype of 8 bits or fewer"),
    )
}

/// A width in bits from a config, if it is among the `known`.
pub(super) fn bit_width(value: &serde_json::Value, known: &[u64]) -> Result<u64> {
    value
        .as_u64()
        .filter(|bits| known.contains(bits))
        .ok_or_else(|| unknown(format_args!("a width of {value} bits")))
}
