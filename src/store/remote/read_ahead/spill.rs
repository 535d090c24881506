//! The temporary file for segments that are still wanted, and that memory has no room for.
//!
//! The file is a row of *slots*, whose lengths are powers of two. A slot is used again once the cache
//! and all readers have let go of it, so the file grows only with what is kept at one time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;

#[derive(Default)]
pub(super) struct Spill {
    slots: Mutex<Slots>,
    /// It has no name, and is not made until a segment needs it. The lock also guards its cursor.
    file: Mutex<Option<File>>,
}

#[derive(Default)]
struct Slots {
    /// The offsets of those that are not in use, by their length.
    free: HashMap<u64, Vec<u64>>,
    /// Where the last one ends.
    end: u64,
}

/// One segment's bytes in the file.
pub(super) struct Slot {
    spill: Arc<Spill>,
    offset: u64,
    len: u64,
}

impl Spill {
    pub fn write(self: &Arc<Self>, segment: &[u8]) -> io::Result<Slot> {
        let len = (segment.len() as u64).next_power_of_two();
        let slot = Slot {
            spill: self.clone(),
            offset: self.slots().take(len),
            len,
        };
        self.at(slot.offset, |file| file.write_all(segment))?;
        Ok(slot)
    }

    /// Calls `access` with the file's cursor at `offset`.
    fn at(&self, offset: u64, access: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let mut locked = self.file.lock().expect("no fetcher panics");
        let file = match &mut *locked {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(offset))?;
        access(file)
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.slots.lock().expect("no fetcher panics")
    }
}

impl Slots {
    /// The offset of a slot of this length that is not in use.
    fn take(&mut self, len: u64) -> u64 {
        if let Some(offset) = self.free.entry(len).or_default().pop() {
            return offset;
        }
        let offset = self.end;
        self.end += len;
        offset
    }
}

impl Slot {
    /// Fills `out` from `offset` within the segment.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.spill
            .at(self.offset + offset, |file| file.read_exact(out))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut slots = self.spill.slots();
        slots.free.entry(self.len).or_default().push(self.offset);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_used_again_only_after_it_is_dropped() {
        let spill = Arc::new(Spill::default());
        let first = spill.write(b"first").unwrap();
        let second = spill.write(b"second").unwrap();
        let first_len = first.len;
        drop(first);
        let third = spill.write(b"third").unwrap();

        let mut found = [0; 3];
        second.read(2, &mut found).unwrap();
        assert_eq!(&found, b"con");
        third.read(0, &mut found).unwrap();
        assert_eq!(&found, b"thi");
        assert_eq!(spill.slots().end, 2 * first_len);
    }
}
