//! The header of an `.npy` file: a magic number, a version, a length, and a Python dict as text.

use std::io::Read;
use std::sync::Arc;

use super::dict::Dict;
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
        let version = read_major_version(&mut input)?;
        let length: u64 = match version {
            1 => u16::from_le_bytes(input.array()?).into(),
            _ => u32::from_le_bytes(input.array()?).into(),
        };
        if length > MAX_DICT_BYTES {
            return Err(Error::limit(format!(
                "an .npy header of {length} bytes is past the limit of 1 MiB"
            )));
        }
        let mut dict = vec![0; length as usize];
        input.fill(&mut dict)?;
        let text = match version {
            // Latin-1.
            1 | 2 => dict.into_iter().map(char::from).collect(),
            _ => String::from_utf8(dict)
                .map_err(|_| Error::invalid("bad .npy header: it is not UTF-8"))?,
        };
        let dict = Dict::parse(&text).ok_or_else(|| {
            Error::invalid("bad .npy header: it is no plain dict of descr, fortran_order and shape")
        })?;
        Ok(Self {
            descr: dict.descr.to_owned(),
            fortran_order: dict.fortran_order,
            shape: dict.shape,
            data_offset: input.position,
        })
    }
}

fn read_major_version(input: &mut Input) -> Result<u8> {
    let preamble: [u8; MAGIC.len() + VERSION_BYTES] = input.array()?;
    match preamble.strip_prefix(MAGIC) {
        Some(&[major @ 1..=3, 0]) => Ok(major),
        _ => Err(Error::invalid("not an .npy array of version 1, 2 or 3")),
    }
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
