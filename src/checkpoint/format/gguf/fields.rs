//! The fields of a GGUF header, read from front to back with every count checked first.

use std::borrow::Cow;
use std::io::{BufReader, Read};
use std::sync::Arc;

use bytemuck::Pod;

use crate::checkpoint::format::summary::{self, ListSummary, MAX_BYTES_IN_FULL};
use crate::error::{Error, Result};
use crate::store::{MAX_HEADER_LEN, Reader, Store};

/// Arrays are read by recursion, and this bounds its stack.
const MAX_ARRAY_DEPTH: usize = 8;

/// The types of metadata values, as ggml's `enum gguf_type` names them.
pub(super) mod value_type {
    pub const UINT8: u32 = 0;
    pub const INT8: u32 = 1;
    pub const UINT16: u32 = 2;
    pub const INT16: u32 = 3;
    pub const UINT32: u32 = 4;
    pub const INT32: u32 = 5;
    pub const FLOAT32: u32 = 6;
    pub const BOOL: u32 = 7;
    pub const STRING: u32 = 8;
    pub const ARRAY: u32 = 9;
    pub const UINT64: u32 = 10;
    pub const INT64: u32 = 11;
    pub const FLOAT64: u32 = 12;

    /// In the order of their numbers.
    const NAMES: [&str; 13] = [
        "UINT8", "INT8", "UINT16", "INT16", "UINT32", "INT32", "FLOAT32", "BOOL", "STRING",
        "ARRAY", "UINT64", "INT64", "FLOAT64",
    ];

    pub fn name(type_id: u32) -> &'static str {
        NAMES.get(type_id as usize).unwrap_or(&"an unknown type")
    }
}

/// A metadata value. llama.cpp refuses a known key of another type, so the type counts too.
pub(super) struct Value {
    pub text: String,
    pub type_name: Cow<'static, str>,
}

pub(super) struct FieldReader<'a> {
    store: &'a Arc<dyn Store>,
    input: BufReader<Reader>,
    position: u64,
}

impl<'a> FieldReader<'a> {
    pub fn new(store: &'a Arc<dyn Store>) -> Self {
        Self {
            store,
            input: Reader::buffered(store, 0),
            position: 0,
        }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Fails unless `count` more items of at least `size` bytes can follow.
    pub fn require(&self, count: u64, size: u64) -> Result<()> {
        let end = self.position.saturating_add(count.saturating_mul(size));
        self.store.require(end)?;
        if end > MAX_HEADER_LEN {
            return Err(Error::limit("the header is past the limit of 100 MB"));
        }
        Ok(())
    }

    /// A little-endian number, or a struct of them.
    pub fn fixed<T: Pod>(&mut self) -> Result<T> {
        self.require(1, size_of::<T>() as u64)?;
        let mut field = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut field))?;
        Ok(field)
    }

    /// A key or a tensor's name.
    pub fn string(&mut self) -> Result<String> {
        Ok(self.string_value(0)?.text)
    }

    pub fn value(&mut self, type_id: u32) -> Result<Value> {
        self.value_of_type(type_id, 0)
    }

    /// `depth` is the number of arrays that the value is in.
    fn value_of_type(&mut self, type_id: u32, depth: usize) -> Result<Value> {
        let text = match type_id {
            value_type::UINT8 => self.fixed::<u8>()?.to_string(),
            value_type::INT8 => self.fixed::<i8>()?.to_string(),
            value_type::UINT16 => self.fixed::<u16>()?.to_string(),
            value_type::INT16 => self.fixed::<i16>()?.to_string(),
            value_type::UINT32 => self.fixed::<u32>()?.to_string(),
            value_type::INT32 => self.fixed::<i32>()?.to_string(),
            value_type::UINT64 => self.fixed::<u64>()?.to_string(),
            value_type::INT64 => self.fixed::<i64>()?.to_string(),
            value_type::FLOAT32 => format!("{:?}", self.fixed::<f32>()?),
            value_type::FLOAT64 => format!("{:?}", self.fixed::<f64>()?),
            value_type::BOOL => (self.fixed::<u8>()? != 0).to_string(),
            value_type::STRING => return self.string_value(depth),
            value_type::ARRAY => return self.array(depth),
            _ => {
                let cause = format!("a metadata value has the unknown type {type_id}");
                return Err(Error::invalid(cause));
            }
        };
        let type_name = value_type::name(type_id).into();
        Ok(Value { text, type_name })
    }

    /// One that is too long to keep is summarised. In an array it is quoted, so that a comma in it
    /// does not read as two items.
    fn string_value(&mut self, depth: usize) -> Result<Value> {
        let len: u64 = self.fixed()?;
        self.require(len, 1)?;
        let mut bytes = vec![0; len as usize];
        self.fill(&mut bytes)?;
        let mut type_name = value_type::name(value_type::STRING);
        let text = match String::from_utf8(bytes) {
            Ok(text) if text.len() > MAX_BYTES_IN_FULL => summary::of_bytes(text.as_bytes()),
            Ok(text) if depth > 0 => serde_json::Value::from(text).to_string(),
            Ok(text) => text,
            Err(error) if error.as_bytes().len() > MAX_BYTES_IN_FULL => {
                summary::of_bytes(error.as_bytes())
            }
            // A vocabulary may hold any bytes, and two that differ must not read alike.
            Err(error) if depth > 0 => format!("b\"{}\"", error.as_bytes().escape_ascii()),
            Err(error) => {
                type_name = "bytes";
                error.as_bytes().escape_ascii().to_string()
            }
        };
        let type_name = type_name.into();
        Ok(Value { text, type_name })
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        if depth == MAX_ARRAY_DEPTH {
            return Err(Error::limit(format!(
                "arrays are nested past the limit of {MAX_ARRAY_DEPTH} levels"
            )));
        }
        let item_type: u32 = self.fixed()?;
        let count: u64 = self.fixed()?;
        self.require(count, 1)?;
        let mut summary = ListSummary::default();
        for _ in 0..count {
            summary.push(self.value_of_type(item_type, depth + 1)?.text);
        }
        Ok(Value {
            text: summary.finish(),
            type_name: format!("ARRAY of {}", value_type::name(item_type)).into(),
        })
    }

    fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.position += out.len() as u64;
        self.input.read_exact(out)?;
        Ok(())
    }
}
