//! The forms in which the vector kernel takes a block.

use bytemuck::cast_slice;
use fearless_simd::Level;
use half::{bf16, f16};

use crate::catalog::Dtype;
use crate::kernel::Elements;
use crate::kernel::lane::loads_f16;

/// A block, as a slice of one of the types that vectors are loaded from.
#[derive(Clone, Copy)]
pub(crate) enum Floats<'a> {
    F32(&'a [f32]),
    BF16(&'a [bf16]),
    F16(&'a [f16]),
}

impl<'a> Floats<'a> {
    /// Other narrow dtypes are widened into `scratch` first. `None` for a dtype that `f32` cannot hold.
    pub fn of(level: Level, block: Elements<'a>, scratch: &'a mut [f32]) -> Option<Self> {
        match block.dtype {
            Dtype::BF16 => Some(Self::BF16(cast_slice(block.bytes))),
            Dtype::F16 if loads_f16(level) => Some(Self::F16(cast_slice(block.bytes))),
            _ => block.exact_f32(scratch).map(Self::F32),
        }
    }
}
