//! The fields of a GGUF header, read from front to back with every count checked first.

use std::io::{BufReader, Read};
use std::sync::Arc;

use crate::checkpoint::format::Summary;
use crate::error::{Error, Result};
use crate::store::{MAX_HEADER, Reader, Store};

const MAX_ARRAY_DEPTH: usize = 8;

pub(super) struct Header<'a> {
    store: &'a Arc<dyn Store>,
    input: BufReader<Reader>,
    pub position: u64,
}

impl<'a> Header<'a> {
    pub fn new(store: &'a Arc<dyn Store>) -> Self {
        Self {
            store,
            input: Reader::buffered(store, 0),
            position: 0,
        }
    }

    /// Fails unless `count` more items of at least `size` bytes can follow.
    pub fn expect(&self, count: u64, size: u64) -> Result<()> {
        let end = self.position.saturating_add(count.saturating_mul(size));
        self.store.require(end)?;
        if end > MAX_HEADER {
            Err(Error::limit("the header is past the limit of 100 MB"))
        } else {
            Ok(())
        }
    }

    fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.position += out.len() as u64;
        Ok(self.input.read_exact(out)?)
    }

    pub fn number<T: bytemuck::Pod>(&mut self) -> Result<T> {
        let mut number = T::zeroed();
        self.expect(1, size_of::<T>() as u64)?;
        self.fill(bytemuck::bytes_of_mut(&mut number))
            .map(|()| number)
    }

    pub fn string(&mut self) -> Result<String> {
        let len = self.number()?;
        self.expect(len, 1)?;
        let mut bytes = vec![0; len as usize];
        self.fill(&mut bytes)?;
        // A vocabulary may hold any bytes, and two that differ must not read alike.
        Ok(String::from_utf8(bytes)
            .unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string()))
    }

    /// A metadata value, with its type before it, as text.
    pub fn value(&mut self) -> Result<String> {
        let kind = self.number()?;
        self.value_of(kind, 0)
    }

    fn value_of(&mut self, kind: u32, depth: usize) -> Result<String> {
        Ok(match kind {
            0 => self.number::<u8>()?.to_string(),
            1 => self.number::<i8>()?.to_string(),
            2 => self.number::<u16>()?.to_string(),
            3 => self.number::<i16>()?.to_string(),
            4 => self.number::<u32>()?.to_string(),
            5 => self.number::<i32>()?.to_string(),
            6 => format!("{:?}", self.number::<f32>()?),
            7 => (self.number::<u8>()? != 0).to_string(),
            8 if depth > 0 => serde_json::Value::from(self.string()?).to_string(),
            8 => self.string()?,
            9 if depth == MAX_ARRAY_DEPTH => {
                return Err(Error::limit(format!(
                    "arrays are nested past the limit of {MAX_ARRAY_DEPTH} levels"
                )));
            }
            9 => {
                let (kind, count) = (self.number()?, self.number()?);
                self.expect(count, 1)?;
                let mut summary = Summary::default();
                (0..count).try_for_each(|_| {
                    self.value_of(kind, depth + 1)
                        .map(|item| summary.push(item))
                })?;
                summary.finish()
            }
            10 => self.number::<u64>()?.to_string(),
            11 => self.number::<i64>()?.to_string(),
            12 => format!("{:?}", self.number::<f64>()?),
            _ => {
                return Err(Error::invalid(format!(
                    "a metadata value has the unknown type {kind}"
                )));
            }
        })
    }
}
