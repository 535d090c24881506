//! Bytes that are already in memory, as a store.

use super::Store;
use crate::error::Result;

/// A store that holds all of its bytes.
pub(crate) struct Memory {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Store for Memory {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let start = offset as usize;
        out.copy_from_slice(&self.bytes[start..start + out.len()]);
        Ok(())
    }
}
