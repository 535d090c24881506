//! Element types.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Defines [`Dtype`] from a table of each plain type's variant, name and bits per element.
macro_rules! dtypes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $bits:literal;)*) => {
        /// The type of a tensor's elements. It is written, in reports too, as safetensors spells it.
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Dtype {
            $($(#[$doc])* $variant,)*
            /// A block-quantized scheme such as `Q4_K`, or any type that stdiff does not know.
            Encoded(Arc<str>),
        }

        impl Dtype {
            /// The dtype with this exact name; [`Dtype::Encoded`] if it is no plain one.
            pub fn from_name(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Encoded(name.into()),
                }
            }

            /// The name used in reports.
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Encoded(name) => name,
                }
            }

            /// Bits per element, unless the dtype is encoded.
            pub fn bits(&self) -> Option<u32> {
                match self {
                    $(Self::$variant => Some($bits),)*
                    Self::Encoded(_) => None,
                }
            }
        }
    };
}

dtypes! {
    /// One byte, 0 or 1.
    Bool = "BOOL", 8;
    /// Unsigned 8-bit integer.
    U8 = "U8", 8;
    /// Signed 8-bit integer.
    I8 = "I8", 8;
    /// Unsigned 16-bit integer.
    U16 = "U16", 16;
    /// Signed 16-bit integer.
    I16 = "I16", 16;
    /// Unsigned 32-bit integer.
    U32 = "U32", 32;
    /// Signed 32-bit integer.
    I32 = "I32", 32;
    /// Unsigned 64-bit integer.
    U64 = "U64", 64;
    /// Signed 64-bit integer.
    I64 = "I64", 64;
    /// 4-bit float (E2M1), two to a byte.
    F4 = "F4", 4;
    /// 6-bit float with 2 exponent bits.
    F6E2M3 = "F6_E2M3", 6;
    /// 6-bit float with 3 exponent bits.
    F6E3M2 = "F6_E3M2", 6;
    /// 8-bit float with 4 exponent bits and no infinity.
    F8E4M3 = "F8_E4M3", 8;
    /// 8-bit float with 5 exponent bits.
    F8E5M2 = "F8_E5M2", 8;
    /// 8-bit float with 4 exponent bits, no infinity and no negative zero.
    F8E4M3Fnuz = "F8_E4M3FNUZ", 8;
    /// 8-bit float with 5 exponent bits, no infinity and no negative zero.
    F8E5M2Fnuz = "F8_E5M2FNUZ", 8;
    /// An 8-bit power of two.
    F8E8M0 = "F8_E8M0", 8;
    /// IEEE half precision.
    F16 = "F16", 16;
    /// Brain float: the upper half of an `F32`.
    BF16 = "BF16", 16;
    /// IEEE single precision.
    F32 = "F32", 32;
    /// IEEE double precision.
    F64 = "F64", 64;
    /// Complex, as two `F32`.
    C64 = "C64", 64;
    /// Complex, as two `F64`.
    C128 = "C128", 128;
}

impl Dtype {
    /// Whether this is an integer or bool type.
    pub fn is_integer(&self) -> bool {
        use Dtype::*;
        matches!(self, Bool | U8 | I8 | U16 | I16 | U32 | I32 | U64 | I64)
    }

    pub(crate) fn is_complex(&self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// Whether its values are real floats, which a cast or a merge rounds. Quantized ones are.
    pub(crate) fn can_be_rounded(&self) -> bool {
        !self.is_integer() && !self.is_complex()
    }

    /// Whole bytes per element; 1 for a type that is handled as bytes.
    pub(crate) fn size(&self) -> usize {
        self.bits().map_or(1, |bits| bits.div_ceil(8) as usize)
    }
}

impl From<safetensors::Dtype> for Dtype {
    fn from(dtype: safetensors::Dtype) -> Self {
        Self::from_name(&dtype.to_string())
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Dtype {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Dtype {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from_name(&String::deserialize(deserializer)?))
    }
}

impl schemars::JsonSchema for Dtype {
    fn schema_name() -> Cow<'static, str> {
        "Dtype".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "examples": ["BF16", "F32", "I64", "Q4_K"]})
    }
}
