//! Cuts runs of elements into blocks that fit the L1 cache, and lends the memory to widen them in.

use std::cell::RefCell;

use super::elements::Elements;
use super::number::Number;

/// Elements in a block: 16 KiB of `f32`. The sums are merged block by block, so a change to this
/// changes their last digits.
pub(super) const BLOCK: usize = 4096;

/// The positions at which the blocks of a run begin, where the run itself begins at `start`.
pub(super) fn block_starts(start: u64) -> impl Iterator<Item = u64> {
    (start..).step_by(BLOCK)
}

/// The same run of elements of two tensors.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub before: Elements<'a>,
    pub after: Elements<'a>,
    /// The position of the first element in its tensor.
    pub start: u64,
}

impl Pair<'_> {
    pub fn blocks(self) -> impl Iterator<Item = Self> {
        let sides = self.before.chunks(BLOCK).zip(self.after.chunks(BLOCK));
        sides
            .zip(block_starts(self.start))
            .map(|((before, after), start)| Self {
                before,
                after,
                start,
            })
    }

    /// Before's elements, zipped with after's.
    pub fn numbers(self) -> impl Iterator<Item = (Number, Number)> {
        self.before.numbers().zip(self.after.numbers())
    }
}

/// Memory to widen one block of each input in, aligned to a cache line.
#[repr(C, align(64))]
pub(super) struct Scratch {
    pub before: [f32; BLOCK],
    pub after: [f32; BLOCK],
    /// For what `before` was until an adapter was merged into it.
    pub base: [f32; BLOCK],
    /// For the kernels that work in `f64`.
    pub wide_before: [f64; BLOCK],
    pub wide_after: [f64; BLOCK],
}

impl Scratch {
    /// BEFORE's and AFTER's elements of a block, if both are exact as `f64`.
    pub fn widen<'a>(&'a mut self, block: Pair<'a>) -> Option<[&'a [f64]; 2]> {
        let before = block
            .before
            .exact_f64(&mut self.before, &mut self.wide_before)?;
        let after = block
            .after
            .exact_f64(&mut self.after, &mut self.wide_after)?;
        Some([before, after])
    }
}

thread_local! {
    static SCRATCH: RefCell<Box<Scratch>> = RefCell::new(Box::new(Scratch {
        before: [0.0; BLOCK],
        after: [0.0; BLOCK],
        base: [0.0; BLOCK],
        wide_before: [0.0; BLOCK],
        wide_after: [0.0; BLOCK],
    }));
}

/// Lends this thread's scratch memory. `work` must not ask for it again.
pub(super) fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    SCRATCH.with_borrow_mut(|scratch| work(scratch))
}
