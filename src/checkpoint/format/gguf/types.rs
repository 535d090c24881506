//! The table of ggml's tensor types: how large the blocks of each are, and what decodes them.

use anamnesis::GgufType;

use super::blocks::{BlockQ4_0, BlockQ4K, BlockQ5_0, BlockQ6K, BlockQ8_0, decode};
use crate::catalog::element_count;
use crate::error::{Error, Result};
use Decoder::{Anamnesis, Vectorized};

/// A member of ggml's `enum ggml_type`. A plain type has blocks of one element.
pub(super) struct GgmlType {
    id: u32,
    pub name: &'static str,
    /// ggml's `blck_size`.
    pub block_elements: u64,
    /// ggml's `type_size`: the size of the type's block struct in `ggml-common.h`.
    pub block_bytes: u64,
    /// A plain type needs none.
    pub decoder: Option<Decoder>,
}

/// What turns whole blocks into their values.
#[derive(Clone, Copy)]
pub(super) enum Decoder {
    Vectorized(fn(&[u8], &mut [f32])),
    Anamnesis(GgufType),
}

/// In the order of the enum. The ids that are left out are of types that ggml has dropped.
#[rustfmt::skip]
static TYPES: &[GgmlType] = &[
    //  id  name   elements bytes  decoder
    row( 0, "F32",       1,   4, None),
    row( 1, "F16",       1,   2, None),
    row( 2, "Q4_0",     32,  18, Some(Vectorized(decode::<BlockQ4_0>))),
    row( 3, "Q4_1",     32,  20, Some(Anamnesis(GgufType::Q4_1))),
    row( 6, "Q5_0",     32,  22, Some(Vectorized(decode::<BlockQ5_0>))),
    row( 7, "Q5_1",     32,  24, Some(Anamnesis(GgufType::Q5_1))),
    row( 8, "Q8_0",     32,  34, Some(Vectorized(decode::<BlockQ8_0>))),
    row( 9, "Q8_1",     32,  36, Some(Anamnesis(GgufType::Q8_1))),
    row(10, "Q2_K",    256,  84, Some(Anamnesis(GgufType::Q2_K))),
    row(11, "Q3_K",    256, 110, Some(Anamnesis(GgufType::Q3_K))),
    row(12, "Q4_K",    256, 144, Some(Vectorized(decode::<BlockQ4K>))),
    row(13, "Q5_K",    256, 176, Some(Anamnesis(GgufType::Q5_K))),
    row(14, "Q6_K",    256, 210, Some(Vectorized(decode::<BlockQ6K>))),
    row(15, "Q8_K",    256, 292, Some(Anamnesis(GgufType::Q8_K))),
    row(16, "IQ2_XXS", 256,  66, Some(Anamnesis(GgufType::IQ2_XXS))),
    row(17, "IQ2_XS",  256,  74, Some(Anamnesis(GgufType::IQ2_XS))),
    row(18, "IQ3_XXS", 256,  98, Some(Anamnesis(GgufType::IQ3_XXS))),
    row(19, "IQ1_S",   256,  50, Some(Anamnesis(GgufType::IQ1_S))),
    row(20, "IQ4_NL",   32,  18, Some(Anamnesis(GgufType::IQ4_NL))),
    row(21, "IQ3_S",   256, 110, Some(Anamnesis(GgufType::IQ3_S))),
    row(22, "IQ2_S",   256,  82, Some(Anamnesis(GgufType::IQ2_S))),
    row(23, "IQ4_XS",  256, 136, Some(Anamnesis(GgufType::IQ4_XS))),
    row(24, "I8",        1,   1, None),
    row(25, "I16",       1,   2, None),
    row(26, "I32",       1,   4, None),
    row(27, "I64",       1,   8, None),
    row(28, "F64",       1,   8, None),
    row(29, "IQ1_M",   256,  56, Some(Anamnesis(GgufType::IQ1_M))),
    row(30, "BF16",      1,   2, None),
    row(34, "TQ1_0",   256,  54, Some(Anamnesis(GgufType::TQ1_0))),
    row(35, "TQ2_0",   256,  66, Some(Anamnesis(GgufType::TQ2_0))),
    row(39, "MXFP4",    32,  17, Some(Anamnesis(GgufType::MXFP4))),
    row(40, "NVFP4",    64,  36, Some(Anamnesis(GgufType::NVFP4))),
    row(41, "Q1_0",    128,  18, Some(Anamnesis(GgufType::Q1_0))),
    row(42, "Q2_0",     64,  18, Some(Anamnesis(GgufType::Q2_0))),
];

const fn row(
    id: u32,
    name: &'static str,
    block_elements: u64,
    block_bytes: u64,
    decoder: Option<Decoder>,
) -> GgmlType {
    GgmlType {
        id,
        name,
        block_elements,
        block_bytes,
        decoder,
    }
}

impl GgmlType {
    pub fn with_id(id: u32) -> Option<&'static Self> {
        TYPES.iter().find(|known| known.id == id)
    }

    /// The size of a tensor of this type. No block may reach from one of its rows into the next.
    pub fn bytes_for(&self, shape: &[u64]) -> Result<u64> {
        let row_elements = shape.last().copied().unwrap_or(1);
        if !row_elements.is_multiple_of(self.block_elements) {
            return Err(Error::invalid(format!(
                "the rows of {shape:?} are no whole number of {} blocks",
                self.name
            )));
        }
        let blocks = element_count(shape)? / self.block_elements;
        Ok(blocks * self.block_bytes)
    }
}
