//! A NumPy array inside a pickle. Its data is in the pickle itself.

use std::sync::Arc;

use super::pickle::{Id, Pickle, Value};
use crate::checkpoint::Contents;
use crate::checkpoint::format::numpy::{self, Header};
use crate::error::Result;
use crate::store::{Memory, Store};

/// A type code is a letter and a size. A longer text is cut to this many characters.
const MAX_CODE_CHARS: usize = 16;

pub(super) struct Array {
    header: Header,
    data: Vec<u8>,
}

/// The values that make up an array, whichever function is to rebuild it.
struct Parts {
    shape: Id,
    dtype: Id,
    fortran_order: bool,
    data: Id,
}

impl Array {
    /// The array that a value stands for; `None` if it is anything else.
    pub fn parse(pickle: &Pickle, id: Id) -> Option<Self> {
        let parts = parts(pickle, id)?;
        let header = Header {
            shape: pickle.dimensions(parts.shape)?,
            descr: descr(pickle, parts.dtype)?,
            fortran_order: parts.fortran_order,
            data_offset: 0,
        };
        let data = bytes(pickle, parts.data)?;
        Some(Self { header, data })
    }

    pub fn data_len(&self) -> usize {
        self.data.len()
    }

    pub fn add_to(self, contents: &mut Contents, name: &str) -> Result<()> {
        let store: Arc<dyn Store> = Arc::new(Memory {
            name: format!("the array {name}"),
            bytes: self.data,
        });
        numpy::add_array(name, &self.header, &store, contents)
    }
}

fn parts(pickle: &Pickle, id: Id) -> Option<Parts> {
    let call = pickle.call(id)?;
    // The function's module differs between versions of NumPy.
    let path = pickle.global(call.function)?.strip_prefix("numpy.")?;
    match path.rsplit('.').next()? {
        "_reconstruct" => {
            let &[_version, shape, dtype, is_fortran, data] = pickle.list(call.state?)? else {
                return None;
            };
            Some(Parts {
                shape,
                dtype,
                fortran_order: pickle.is_true(is_fortran),
                data,
            })
        }
        // Protocol 5 uses this one.
        "_frombuffer" => {
            let &[data, dtype, shape, order] = pickle.list(call.arguments)? else {
                return None;
            };
            Some(Parts {
                shape,
                dtype,
                fortran_order: pickle.text(order)? == "F",
                data,
            })
        }
        _ => None,
    }
}

/// A pickled `numpy.dtype` as an `.npy` header would state it, such as `<f4`.
fn descr(pickle: &Pickle, id: Id) -> Option<String> {
    let dtype = pickle.call(id)?;
    let code = pickle.text(pickle.first_argument(dtype)?)?;
    let &[_version, byte_order, ..] = pickle.list(dtype.state?)? else {
        return None;
    };
    let byte_order = pickle.text(byte_order)?;
    Some(format!("{byte_order:.1}{code:.MAX_CODE_CHARS$}"))
}

fn bytes(pickle: &Pickle, id: Id) -> Option<Vec<u8>> {
    match pickle.get(id) {
        Value::Bytes(bytes) => Some(bytes.to_vec()),
        // Before protocol 3, bytes are pickled as Latin-1 text.
        Value::Call(call) if pickle.global(call.function) == Some("_codecs.encode") => {
            let text = pickle.text(pickle.first_argument(call)?)?;
            Some(text.chars().map(|c| c as u8).collect())
        }
        _ => None,
    }
}
