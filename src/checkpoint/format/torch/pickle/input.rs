//! The bytes of a pickle: its opcodes and their arguments, with every length checked first.

use std::io::{BufRead, Read, Take};
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::store::MAX_HEADER_LEN;

/// A line holds a number, or the name of a module or a class.
const MAX_LINE_BYTES: usize = 4 << 10;

pub(super) struct Input<R> {
    reader: Take<R>,
    /// The bytes from the pickle's start to the end of its file.
    available: u64,
}

impl<R: BufRead> Input<R> {
    pub fn new(reader: R, available: u64) -> Self {
        Self {
            reader: reader.take(available.min(MAX_HEADER_LEN)),
            available,
        }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.available.min(MAX_HEADER_LEN) - self.reader.limit()
    }

    /// The error for a fault at the current position.
    pub fn invalid(&self, cause: &str) -> Error {
        Error::invalid(format!("bad pickle at byte {}: {cause}", self.position()))
    }

    pub fn byte(&mut self) -> Result<u8> {
        let [byte] = self.array()?;
        Ok(byte)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.require(N as u64)?;
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    /// A little-endian number of `N` bytes.
    pub fn unsigned<const N: usize>(&mut self) -> Result<u64> {
        let mut widened = [0; size_of::<u64>()];
        widened[..N].copy_from_slice(&self.array::<N>()?);
        Ok(u64::from_le_bytes(widened))
    }

    /// Bytes behind a length of `N` bytes.
    pub fn counted_bytes<const N: usize>(&mut self) -> Result<Box<[u8]>> {
        let count = self.unsigned::<N>()?;
        self.require(count)?;
        let mut bytes = vec![0; count as usize];
        self.fill(&mut bytes)?;
        Ok(bytes.into())
    }

    /// The text up to a newline, without it.
    pub fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        loop {
            match self.byte()? {
                b'\n' => return Ok(String::from_utf8_lossy(&line).into_owned()),
                _ if line.len() == MAX_LINE_BYTES => {
                    return Err(self.invalid("a name or a number is too long"));
                }
                byte => line.push(byte),
            }
        }
    }

    /// A line that holds a decimal number. A long integer has an `L` after it.
    pub fn decimal<T: FromStr>(&mut self) -> Result<T> {
        let line = self.line()?;
        let number = line.trim_end_matches('L').parse();
        number.map_err(|_| self.invalid("a number was expected"))
    }

    /// Fails unless `count` more bytes can follow.
    fn require(&self, count: u64) -> Result<()> {
        let end = self.position().saturating_add(count);
        if end > self.available {
            return Err(Error::cut_short(format!(
                "truncated: the pickle needs {end} bytes or more, found {}",
                self.available
            )));
        }
        if end > MAX_HEADER_LEN {
            return Err(Error::limit("the pickle is past the limit of 100 MB"));
        }
        Ok(())
    }

    fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.reader
            .read_exact(out)
            .map_err(|error| match error.downcast::<Error>() {
                Ok(ours) => ours,
                Err(other) => self.invalid(&other.to_string()),
            })
    }
}
