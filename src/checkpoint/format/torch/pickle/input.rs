//! The bytes of a pickle: its opcodes and their arguments, with every length checked first.

use std::io::{BufRead, Read, Take};
use std::str::FromStr;

use super::{memory, opcode as op};
use crate::error::{Error, Result};
use crate::store::MAX_HEADER_LEN;

/// A line holds a number, or the name of a module or a class.
const MAX_LINE_BYTES: usize = 4 << 10;
/// Most arguments are shorter.
const SKIPPED_AT_ONCE: usize = 64;

pub(super) struct Input<R> {
    reader: Take<R>,
    /// The bytes from the pickle's start to the end of its file.
    available: u64,
    /// The most that a pickle may take.
    limit: u64,
}

impl<R: BufRead> Input<R> {
    pub fn new(reader: R, available: u64) -> Self {
        Self::with_limit(reader, available, MAX_HEADER_LEN)
    }

    pub fn with_limit(reader: R, available: u64, limit: u64) -> Self {
        Self {
            reader: reader.take(available.min(limit)),
            available,
            limit,
        }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.available.min(self.limit) - self.reader.limit()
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
        memory::check_held(count as usize)?;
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

    /// The argument of an opcode that stores a value in the memo, or recalls one.
    pub fn memo_key(&mut self, opcode: u8) -> Result<u32> {
        match opcode {
            op::BINPUT | op::BINGET => Ok(self.byte()?.into()),
            op::LONG_BINPUT | op::LONG_BINGET => Ok(u32::from_le_bytes(self.array()?)),
            _ => self.decimal(),
        }
    }

    pub fn skip(&mut self, mut count: u64) -> Result<()> {
        self.require(count)?;
        let mut scratch = [0; SKIPPED_AT_ONCE];
        while count > 0 {
            let len = count.min(SKIPPED_AT_ONCE as u64);
            self.fill(&mut scratch[..len as usize])?;
            count -= len;
        }
        Ok(())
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
        if end > self.limit {
            let megabytes = self.limit / 1_000_000;
            let cause = format!("the pickle is past the limit of {megabytes} MB");
            return Err(Error::limit(cause));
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
