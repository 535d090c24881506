//! The header of an `.npy` file: a magic number, a version, a length, and a Python dict as text.

use std::io::Read;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::error::{Error, Result};
use crate::store::Store;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// A major and a minor number.
const VERSION_BYTES: usize = 2;
/// The longest dict that is read.
const MAX_DICT_BYTES: u64 = 1 << 20;

/// How an array is stored. The first three fields are the keys of the dict, which has no others.
pub(crate) struct Header {
    /// A byte order and a type code, such as `<f4`; or the list of a record's fields.
    pub descr: String,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
    /// Where the data starts.
    pub data_offset: u64,
}

impl Header {
    /// Reads the header of `store` from `stream`, which has the same bytes.
    pub(super) fn read(store: &Arc<dyn Store>, stream: &mut dyn Read) -> Result<Self> {
        let mut input = Input {
            store,
            stream,
            position: 0,
        };
        let length = read_dict_length(&mut input)?;
        if length > MAX_DICT_BYTES {
            return Err(Error::limit(format!(
                "an .npy header of {length} bytes is past the limit of 1 MiB"
            )));
        }
        let mut dict = vec![0; length as usize];
        input.fill(&mut dict)?;
        // Before version 3 it is Latin-1, and the names of two fields must not read alike.
        let dict = match String::from_utf8(dict) {
            Ok(text) => text,
            Err(error) => error.into_bytes().into_iter().map(char::from).collect(),
        };
        Self::parse(&dict, input.position).ok_or_else(|| {
            Error::invalid("bad .npy header: it lacks descr, fortran_order or shape")
        })
    }

    fn parse(dict: &str, data_offset: u64) -> Option<Self> {
        // A quoted run of printable ASCII, or a list.
        static DESCR: LazyLock<Regex> =
            LazyLock::new(|| key_regex("descr", r#"(?:['"]([!-&(-~]+?)['"]|(\[.*\]))"#));
        static FORTRAN_ORDER: LazyLock<Regex> =
            LazyLock::new(|| key_regex("fortran_order", "(True|False)"));
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| key_regex("shape", r"\(([0-9, L]*)\)"));

        Some(Self {
            descr: captured(&DESCR, dict)?.to_owned(),
            fortran_order: captured(&FORTRAN_ORDER, dict)? == "True",
            shape: parse_shape(captured(&SHAPE, dict)?)?,
            data_offset,
        })
    }
}

fn read_dict_length(input: &mut Input) -> Result<u64> {
    let preamble: [u8; MAGIC.len() + VERSION_BYTES] = input.array()?;
    match preamble.strip_prefix(MAGIC) {
        Some([1, _minor]) => Ok(u16::from_le_bytes(input.array()?).into()),
        Some([2 | 3, _minor]) => Ok(u32::from_le_bytes(input.array()?).into()),
        _ => Err(Error::invalid("not an .npy array of version 1, 2 or 3")),
    }
}

/// Matches a key of the dict, with a value that matches `value_pattern`.
fn key_regex(key: &str, value_pattern: &str) -> Regex {
    Regex::new(&format!(r#"{key}['"] *: *{value_pattern}"#)).expect("a valid regex")
}

/// The text of the one group that takes part in the match.
fn captured<'a>(regex: &Regex, dict: &'a str) -> Option<&'a str> {
    let (_, [value]) = regex.captures(dict)?.extract();
    Some(value)
}

/// The inside of a tuple of integers. Python 2 wrote an `L` after a long one.
fn parse_shape(tuple: &str) -> Option<Vec<u64>> {
    tuple
        .split(',')
        .map(|item| item.trim_matches([' ', 'L']))
        .filter(|digits| !digits.is_empty())
        .map(|digits| digits.parse().ok())
        .collect()
}

/// A store's bytes as a stream, so that a compressed member is inflated no further than its header.
struct Input<'a> {
    store: &'a Arc<dyn Store>,
    stream: &'a mut dyn Read,
    position: u64,
}

impl Input<'_> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.position += out.len() as u64;
        self.store.require(self.position)?;
        self.stream
            .read_exact(out)
            .map_err(|error| match error.downcast::<Error>() {
                Ok(ours) => ours,
                Err(other) => Error::invalid(format!("bad header: {other}")),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_2_shape_is_read() {
        let dict = "{'descr': '<f4', 'fortran_order': True, 'shape': (2L, 3L), }";
        let header = Header::parse(dict, 0).unwrap();
        assert_eq!(header.descr, "<f4");
        assert!(header.fortran_order);
        assert_eq!(header.shape, [2, 3]);
    }

    #[test]
    fn the_descr_of_a_record_is_its_list_of_fields() {
        let dict = "{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (), }";
        assert_eq!(Header::parse(dict, 0).unwrap().descr, "[('a', '<i2')]");
    }
}
