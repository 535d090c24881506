//! Equality of safetensors tensors, decided without any of stdiff's code.

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// Whether two tensors hold the same values. `None` if their dtypes or shapes differ, or if it
/// takes a decoder that is not here.
pub fn equal(before: &TensorView, after: &TensorView) -> Option<bool> {
    if before.dtype() != after.dtype() || before.shape() != after.shape() {
        return None;
    }
    if before.data() == after.data() {
        return Some(true);
    }
    if is_integer(before.dtype()) {
        return Some(false);
    }

    let mut pairs = floats(before)?.into_iter().zip(floats(after)?);
    Some(pairs.all(|(before, after)| before == after || (before.is_nan() && after.is_nan())))
}

fn is_integer(dtype: Dtype) -> bool {
    use Dtype::{I8, I16, I32, I64, U8, U16, U32, U64};
    matches!(dtype, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
}

fn floats(tensor: &TensorView) -> Option<Vec<f64>> {
    let data = tensor.data();
    match tensor.dtype() {
        Dtype::F16 => Some(decode(data, |bytes| f16::from_le_bytes(bytes).to_f64())),
        Dtype::BF16 => Some(decode(data, |bytes| bf16::from_le_bytes(bytes).to_f64())),
        Dtype::F32 => Some(decode(data, |bytes| f32::from_le_bytes(bytes).into())),
        Dtype::F64 => Some(decode(data, f64::from_le_bytes)),
        _ => None,
    }
}

fn decode<const WIDTH: usize>(data: &[u8], value: fn([u8; WIDTH]) -> f64) -> Vec<f64> {
    let (elements, _) = data.as_chunks();
    elements.iter().copied().map(value).collect()
}
