//! The dtypes that `--cast` takes.

use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::kernel::FloatFormat;

/// A float dtype to round to, in any case and under its torch name too.
pub(super) fn parse_cast(text: &str) -> Result<Dtype> {
    let name = text
        .to_uppercase()
        .replace('-', "_")
        .replace("BFLOAT", "BF")
        .replace("FLOAT", "F")
        .replace("FP", "F");
    let dtype = match name.as_str() {
        // safetensors drops the suffix of torch's `float8_e4m3fn`.
        "F8_E4M3FN" => Dtype::F8E4M3,
        name => Dtype::from_name(name),
    };
    if FloatFormat::of(&dtype).is_none() {
        return Err(Error::usage(
            format!("cannot cast to \"{text}\""),
            "use a float dtype: bf16, f16, f32, f8_e4m3, f8_e5m2",
        ));
    }
    Ok(dtype)
}
