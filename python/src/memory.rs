//! Bytes that a Python object owns, read where they lie.

use std::ptr;

use pyo3::prelude::*;
use stdiff::{ByteSource, Result};

use crate::error::bug;
use crate::job::Caller;

/// A `stdiff._live.tensor.Memory`.
///
/// Whoever makes one promises that `length` bytes from `address` on are readable host memory for as
/// long as `owner` lives. The user promises not to write, resize or free them during the call.
#[derive(FromPyObject)]
pub struct Memory {
    #[expect(dead_code, reason = "it is held to keep the bytes alive")]
    owner: Py<PyAny>,
    address: usize,
    length: u64,
}

impl Memory {
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let end = offset.checked_add(out.len() as u64);
        if self.address == 0 || end.is_none_or(|end| end > self.length) {
            return Err(bug("a read left its tensor"));
        }
        let start = ptr::with_exposed_provenance::<u8>(self.address + offset as usize);
        // SAFETY: the range lies within `length`, as checked above. So it is readable and is not being
        // written, by the promises on the type, whose `owner` we hold. `out` is the library's own
        // buffer, and cannot overlap it. Bytes need no alignment.
        unsafe { ptr::copy_nonoverlapping(start, out.as_mut_ptr(), out.len()) };
        Ok(())
    }
}

/// A host tensor in a job.
pub struct InPlace {
    pub memory: Memory,
    pub caller: Caller,
}

impl ByteSource for InPlace {
    fn byte_len(&self) -> u64 {
        self.memory.length
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        // After Ctrl-C the tensor is the user's again.
        self.caller.check_waiting()?;
        self.memory.read(offset, out)
    }
}
