//! A pickled `numpy.dtype`: a call with a type code, and a state with all the rest.

use twox_hash::XxHash3_128;

use super::budget::Budget;
use super::dtype;
use super::pickle::{Id, Pickle, Value};
use crate::catalog::Dtype;
use crate::error::Result;

const DTYPE_CLASS: &str = "numpy.dtype";
/// The package that adds `bfloat16` and the 8-bit floats to NumPy, under the names that torch gives them.
const ML_DTYPES: &str = "ml_dtypes.";
/// A type code is a letter and a size, and a unit of time is shorter still.
const MAX_CODE_BYTES: usize = 16;

/// The type of an array's elements.
pub(super) struct ArrayDtype {
    /// As an `.npy` header would state it, such as `<f4`. Types that differ have different ones.
    pub descr: String,
    /// Set if we can decode the type, though NumPy has no code for it.
    pub extension: Option<Dtype>,
}

pub(super) fn is_dtype(pickle: &Pickle, id: Id) -> bool {
    pickle
        .call(id)
        .is_some_and(|call| pickle.global(call.function) == Some(DTYPE_CLASS))
}

impl ArrayDtype {
    pub fn of_mask() -> Self {
        Self::coded("|b1".to_owned())
    }

    /// `None` if there is no telling the type from others.
    pub fn parse(pickle: &Pickle, id: Id, budget: &mut Budget) -> Result<Option<Self>> {
        if let Some(simple) = Self::parse_simple(pickle, id) {
            return Ok(Some(simple));
        }
        // A record, or a type that we have never heard of, is known by all that the pickle says of it.
        let Some(spelling) = budget.spell(pickle, id)? else {
            return Ok(None);
        };
        let hash = XxHash3_128::oneshot(spelling.as_bytes());
        Ok(Some(Self::coded(format!("dtype {hash:032x}"))))
    }

    /// A type without fields.
    fn parse_simple(pickle: &Pickle, id: Id) -> Option<Self> {
        if !is_dtype(pickle, id) {
            return None;
        }
        let call = pickle.call(id)?;
        let (
            &[
                _version,
                order,
                subarray,
                names,
                fields,
                _size,
                _alignment,
                _flags,
            ],
            extra,
        ) = pickle.list(call.state?)?.split_first_chunk()?;
        if ![subarray, names, fields]
            .iter()
            .all(|&id| pickle.is_none(id))
        {
            return None;
        }
        let order = short_text(pickle, order)?;
        let code = pickle.first_argument(call)?;

        match (pickle.global(code), extra) {
            (Some(class), []) => Some(Self {
                descr: order,
                extension: Some(dtype::named_in(ML_DTYPES, class)?),
            }),
            (None, []) => Some(Self::coded(format!("{order}{}", short_text(pickle, code)?))),
            (None, &[time]) => {
                let code = short_text(pickle, code)?;
                let unit = time_unit(pickle, time)?;
                Some(Self::coded(format!("{order}{code}[{unit}]")))
            }
            _ => None,
        }
    }

    fn coded(descr: String) -> Self {
        Self {
            descr,
            extension: None,
        }
    }
}

/// What a `datetime64` or a `timedelta64` counts, such as `s` or `10ms`.
fn time_unit(pickle: &Pickle, id: Id) -> Option<String> {
    let &[metadata, unit] = pickle.list(id)? else {
        return None;
    };
    let has_metadata = match pickle.get(metadata) {
        Value::None => false,
        Value::Dict(entries) => !entries.is_empty(),
        _ => true,
    };
    let &[name, multiple, denominator, _events] = pickle.list(unit)? else {
        return None;
    };
    if has_metadata || pickle.unsigned(denominator)? != 1 {
        return None;
    }
    let name = short_text(pickle, name)?;
    match pickle.unsigned(multiple)? {
        1 => Some(name),
        multiple => Some(format!("{multiple}{name}")),
    }
}

/// A code, which may be pickled as text or as bytes.
fn short_text(pickle: &Pickle, id: Id) -> Option<String> {
    let bytes = pickle.bytes(id)?;
    if bytes.len() > MAX_CODE_BYTES {
        return None;
    }
    String::from_utf8(bytes.to_vec()).ok()
}
