//! Aligned scratch memory, reused by the thread that frees it.

use std::cell::RefCell;
use std::mem;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

/// Larger buffers go back to the allocator.
const MAX_KEPT_BYTES: usize = 1 << 20;
/// With the size above, this bounds the idle memory of a thread to 16 MiB.
const MAX_KEPT_BUFFERS: usize = 16;

/// The unit of allocation, which gives a buffer its alignment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

thread_local! {
    static FREE_LIST: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes aligned for any element. A new buffer's content is arbitrary.
pub(crate) struct Buffer {
    lines: Vec<CacheLine>,
    len: usize,
}

impl Buffer {
    /// A buffer of `len` bytes.
    pub fn new(len: usize) -> Self {
        if len <= MAX_KEPT_BYTES
            && let Some(lines) = FREE_LIST.with_borrow_mut(Vec::pop)
            && size_of_val(&lines[..]) >= len
        {
            return Self { lines, len };
        }
        Self::fresh(len)
    }

    /// As [`Self::new`], but never in the room of a larger one. It is for a buffer that is kept long.
    pub fn fresh(len: usize) -> Self {
        let lines = vec![CacheLine::zeroed(); len.div_ceil(size_of::<CacheLine>())];
        Self { lines, len }
    }

    /// The bytes as elements, which they must be a whole number of.
    pub fn cast<T: Pod>(&self) -> &[T] {
        cast_slice(self)
    }

    pub fn cast_mut<T: Pod>(&mut self) -> &mut [T] {
        cast_slice_mut(self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.len > MAX_KEPT_BYTES {
            return;
        }
        // During a thread's exit the list may be gone already; the memory is then just freed.
        let _ = FREE_LIST.try_with(|free_list| {
            let mut free_list = free_list.borrow_mut();
            if free_list.len() < MAX_KEPT_BUFFERS {
                free_list.push(mem::take(&mut self.lines));
            }
        });
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut cast_slice_mut(&mut self.lines)[..self.len]
    }
}
