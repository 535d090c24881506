//! Aligned scratch memory, reused by the thread that frees it.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Larger buffers go back to the allocator.
const MAX_KEPT: usize = 1 << 20;

thread_local! {
    static FREE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes aligned for any element. A new buffer's content is arbitrary.
pub(crate) struct Buffer {
    lines: Vec<Line>,
    len: usize,
}

impl Buffer {
    pub fn new(len: usize) -> Self {
        let reused = if len <= MAX_KEPT {
            FREE.with_borrow_mut(Vec::pop)
        } else {
            None
        };
        let mut lines = reused.unwrap_or_default();
        if lines.len() * 64 < len {
            lines = vec![Line::zeroed(); len.div_ceil(64)];
        }
        Self { lines, len }
    }

    pub fn cast<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self)
    }

    pub fn cast_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.len <= MAX_KEPT {
            // During a thread's exit the list may be gone already; the memory is then just freed.
            let _ = FREE.try_with(|free| {
                let mut free = free.borrow_mut();
                if free.len() < 16 {
                    free.push(std::mem::take(&mut self.lines));
                }
            });
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
