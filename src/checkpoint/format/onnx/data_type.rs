//! ONNX's element types.

use super::schema::tensor;
use crate::catalog::Dtype;
use crate::kernel::{CodeTable, code_table};

pub(super) const UNDEFINED: u64 = 0;
pub(super) const FLOAT: u64 = 1;
pub(super) const INT64: u64 = 7;
pub(super) const STRING: u64 = 8;

pub(super) enum DataType {
    /// Whole bytes to an element.
    Plain(Dtype),
    Narrow(Narrow),
    Text,
    Unknown,
}

/// Codes of fewer than 8 bits, which fill raw bytes from the low bits up.
pub(super) struct Narrow {
    pub dtype: Dtype,
    pub bits: u32,
    pub values: &'static CodeTable,
}

static UNSIGNED: CodeTable = integers(u8::MAX);
static SIGNED_4: CodeTable = integers(7);
static SIGNED_2: CodeTable = integers(1);

/// Codes in two's complement: those past `largest` are negative.
const fn integers(largest: u8) -> CodeTable {
    let modulus = 2 * (largest as i32 + 1);
    let mut table: CodeTable = [0.0; _];
    let mut code = 0;
    while code < table.len() {
        let wrap = if code > largest as usize { modulus } else { 0 };
        table[code] = (code as i32 - wrap) as f32;
        code += 1;
    }
    table
}

impl DataType {
    /// By its number in `TensorProto.DataType`.
    pub fn with_id(id: u64) -> Self {
        match id {
            FLOAT => Self::Plain(Dtype::F32),
            2 => Self::Plain(Dtype::U8),
            3 => Self::Plain(Dtype::I8),
            4 => Self::Plain(Dtype::U16),
            5 => Self::Plain(Dtype::I16),
            6 => Self::Plain(Dtype::I32),
            INT64 => Self::Plain(Dtype::I64),
            STRING => Self::Text,
            9 => Self::Plain(Dtype::Bool),
            10 => Self::Plain(Dtype::F16),
            11 => Self::Plain(Dtype::F64),
            12 => Self::Plain(Dtype::U32),
            13 => Self::Plain(Dtype::U64),
            14 => Self::Plain(Dtype::C64),
            15 => Self::Plain(Dtype::C128),
            16 => Self::Plain(Dtype::BF16),
            17 => Self::Plain(Dtype::F8E4M3),
            18 => Self::Plain(Dtype::F8E4M3Fnuz),
            19 => Self::Plain(Dtype::F8E5M2),
            20 => Self::Plain(Dtype::F8E5M2Fnuz),
            21 => Self::narrow_integer("U4", 4, &UNSIGNED),
            22 => Self::narrow_integer("I4", 4, &SIGNED_4),
            23 => Self::narrow_float(Dtype::F4),
            24 => Self::Plain(Dtype::F8E8M0),
            25 => Self::narrow_integer("U2", 2, &UNSIGNED),
            26 => Self::narrow_integer("I2", 2, &SIGNED_2),
            27 => Self::narrow_float(Dtype::F6E2M3),
            28 => Self::narrow_float(Dtype::F6E3M2),
            _ => Self::Unknown,
        }
    }

    /// The field of a tensor that has its values, unless they are raw. Small floats go by their bits.
    pub fn typed_field(&self) -> Option<u64> {
        match self {
            Self::Plain(Dtype::F32 | Dtype::C64) => Some(tensor::FLOAT_DATA),
            Self::Plain(Dtype::F64 | Dtype::C128) => Some(tensor::DOUBLE_DATA),
            Self::Plain(Dtype::I64) => Some(tensor::INT64_DATA),
            Self::Plain(Dtype::U32 | Dtype::U64) => Some(tensor::UINT64_DATA),
            Self::Plain(_) | Self::Narrow(_) => Some(tensor::INT32_DATA),
            Self::Text => Some(tensor::STRING_DATA),
            Self::Unknown => None,
        }
    }

    fn narrow_integer(name: &str, bits: u32, values: &'static CodeTable) -> Self {
        Self::Narrow(Narrow {
            dtype: Dtype::Encoded(name.into()),
            bits,
            values,
        })
    }

    fn narrow_float(dtype: Dtype) -> Self {
        Self::Narrow(Narrow {
            bits: dtype.bits().expect("it is a plain dtype"),
            values: code_table(&dtype).expect("it is a small float"),
            dtype,
        })
    }
}
