//! Reads by position, which let threads share one open file.

use std::fs::File;
use std::io;

/// Whether [`read_exact_at`] moves the file's cursor, and so disturbs a thread that seeks to write.
pub(super) const MOVES_CURSOR: bool = cfg!(windows);

/// Fills `out` from `offset`.
#[cfg(unix)]
pub(super) fn read_exact_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    use std::os::unix::fs::FileExt;

    file.read_exact_at(out, offset)
}

/// Fills `out` from `offset`.
#[cfg(windows)]
pub(super) fn read_exact_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    use std::os::windows::fs::FileExt;

    let mut filled = 0;
    while filled < out.len() {
        let count = file.seek_read(&mut out[filled..], offset + filled as u64)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        filled += count;
    }
    Ok(())
}
