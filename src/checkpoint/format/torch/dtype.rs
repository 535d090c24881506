//! The two ways in which a pickle names a dtype: by itself, or by the class of a storage.

use crate::catalog::Dtype;

/// Each is two 16-bit floats.
pub(super) const COMPLEX32: [&str; 2] = ["torch.complex32", "torch.bcomplex32"];
/// Two `F4` values in a byte, the first in its low half.
pub(super) const F4_PAIR: &str = "torch.float4_e2m1fn_x2";

/// One dtype under its three names.
struct Names {
    /// The `float32` of `torch.float32`.
    torch: &'static str,
    /// The `Float` of `torch.FloatStorage`. Empty for the newer dtypes, which have no such class.
    storage_class: &'static str,
    ours: Dtype,
}

static DTYPES: &[Names] = &[
    names("float32", "Float", Dtype::F32),
    names("bfloat16", "BFloat16", Dtype::BF16),
    names("float16", "Half", Dtype::F16),
    names("float64", "Double", Dtype::F64),
    names("int64", "Long", Dtype::I64),
    names("int32", "Int", Dtype::I32),
    names("int16", "Short", Dtype::I16),
    names("int8", "Char", Dtype::I8),
    names("uint8", "Byte", Dtype::U8),
    names("bool", "Bool", Dtype::Bool),
    names("complex64", "ComplexFloat", Dtype::C64),
    names("complex128", "ComplexDouble", Dtype::C128),
    names("uint16", "", Dtype::U16),
    names("uint32", "", Dtype::U32),
    names("uint64", "", Dtype::U64),
    names("float8_e4m3fn", "", Dtype::F8E4M3),
    names("float8_e5m2", "", Dtype::F8E5M2),
    names("float8_e4m3fnuz", "", Dtype::F8E4M3Fnuz),
    names("float8_e5m2fnuz", "", Dtype::F8E5M2Fnuz),
    names("float8_e8m0fnu", "", Dtype::F8E8M0),
];

const fn names(torch: &'static str, storage_class: &'static str, ours: Dtype) -> Names {
    Names {
        torch,
        storage_class,
        ours,
    }
}

/// The dtype that a global such as `torch.float32` names, if we can decode it.
pub(super) fn named(global: &str) -> Option<Dtype> {
    named_in("torch.", global)
}

/// As [`named`], but a dtype that we cannot decode keeps torch's name.
pub(super) fn of_global(global: &str) -> Dtype {
    named(global).unwrap_or_else(|| Dtype::Encoded(global.into()))
}

/// As [`named`], for any package that uses torch's names. `package` ends in a dot.
pub(super) fn named_in(package: &str, global: &str) -> Option<Dtype> {
    let name = global.strip_prefix(package)?;
    let known = DTYPES.iter().find(|known| known.torch == name)?;
    Some(known.ours.clone())
}

/// The bytes in one element of a dtype that we cannot decode, if we know that much.
pub(super) fn undecoded_size(global: &str) -> Option<u64> {
    match global {
        _ if COMPLEX32.contains(&global) => Some(4),
        "torch.bits16" => Some(2),
        F4_PAIR | "torch.float8_e5m3fnu" => Some(1),
        "torch.bits8" | "torch.bits1x8" | "torch.bits2x4" | "torch.bits4x2" => Some(1),
        _ => None,
    }
}

/// What the class of a storage says of its elements.
pub(super) struct StorageClass {
    /// `None` if they are quantized, or of a class that we do not know.
    pub dtype: Option<Dtype>,
    pub element_size: u64,
}

/// Parses a class such as `torch.FloatStorage`. `None` if it is not the class of a storage.
pub(super) fn storage_class(global: &str) -> Option<StorageClass> {
    let class = global.rsplit('.').next()?.strip_suffix("Storage")?;
    let dtype = match class {
        "" => None,
        "Untyped" | "_Untyped" => Some(Dtype::U8),
        _ => {
            let known = DTYPES.iter().find(|known| known.storage_class == class);
            known.map(|known| known.ours.clone())
        }
    };
    let element_size = match &dtype {
        Some(dtype) => dtype.size(),
        None if class == "QInt32" => size_of::<i32>(),
        // The other quantized classes count bytes.
        None => 1,
    };
    Some(StorageClass {
        dtype,
        element_size: element_size as u64,
    })
}
