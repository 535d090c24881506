//! Joins small reads that follow each other, as those of many tiny tensors do, into few system calls.

use std::cell::RefCell;

use crate::error::Result;

/// Larger reads gain nothing.
pub(super) const SMALL: usize = 8 << 10;
const WINDOW: u64 = 64 << 10;
/// A thread reads two checkpoints in turn, and perhaps an adapter.
const FILES: usize = 3;

#[derive(Default)]
struct Window {
    file: u64,
    start: u64,
    bytes: Vec<u8>,
    /// Where the last read ended.
    next: u64,
}

thread_local! {
    static WINDOWS: RefCell<Vec<Window>> = const { RefCell::new(Vec::new()) };
}

/// Fills `out` from `offset` of the file with this id and length, calling `read` when it has to.
pub(super) fn read(
    file: u64,
    len: u64,
    offset: u64,
    out: &mut [u8],
    read: impl FnOnce(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    WINDOWS.with_borrow_mut(|windows| {
        let at = windows
            .iter()
            .position(|window| window.file == file)
            .unwrap_or_else(|| {
                windows.truncate(FILES - 1);
                windows.insert(
                    0,
                    Window {
                        file,
                        next: u64::MAX,
                        ..Window::default()
                    },
                );
                0
            });
        let (window, end) = (&mut windows[at], offset + out.len() as u64);
        let follows = std::mem::replace(&mut window.next, end) == offset;
        if offset < window.start || end > window.start + window.bytes.len() as u64 {
            if !follows {
                return read(offset, out);
            }
            window.start = offset;
            window.bytes.resize(WINDOW.min(len - offset) as usize, 0);
            read(offset, &mut window.bytes).inspect_err(|_| window.bytes.clear())?;
        }
        out.copy_from_slice(&window.bytes[(offset - window.start) as usize..][..out.len()]);
        Ok(())
    })
}
