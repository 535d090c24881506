//! A range of a store as a store of its own, for an archive that lies within a larger file.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::store::Store;

#[derive(Clone)]
pub(super) struct Window {
    file: Arc<dyn Store>,
    range: Range<u64>,
}

impl Window {
    /// `range` must lie within `file`.
    pub fn new(file: Arc<dyn Store>, range: Range<u64>) -> Self {
        Self { file, range }
    }
}

impl Store for Window {
    fn name(&self) -> &str {
        self.file.name()
    }

    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.file.read(self.range.start + offset, out)
    }

    fn announce(&self, range: Range<u64>) {
        let start = self.range.start;
        self.file.announce(start + range.start..start + range.end);
    }

    fn verify(&self) -> Result<()> {
        self.file.verify()
    }
}
