//! What a fingerprint keeps of a tensor: a hash, a linear sketch and statistics, from one pass.
//!
//! The hash and the sketch are a stored format, which docs/fingerprints.md specifies. Nothing here
//! may depend on the CPU: every sum is taken in an order that the code fixes.

mod hash;
mod interval;
mod random;
mod sketch;
mod statistics;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, dispatch};

pub(crate) use hash::Hashes;
pub(crate) use interval::Interval;
use sketch::Sketcher;
pub(crate) use sketch::sketch_len;

use serde::{Deserialize, Serialize};

use super::block::with_scratch;
use super::cpu::level;
use super::elements::Elements;
use super::moments::Moments;
use super::number::Number;
use super::plain;
use crate::catalog::Dtype;

/// Elements in a block. The format fixes it, whatever size suits the other kernels.
const BLOCK: usize = 4096;

/// Takes in consecutive elements of one tensor.
pub(crate) struct Digester {
    level: Level,
    hashes: Hashes,
    moments: Moments,
    sketcher: Sketcher,
}

/// What some elements of a tensor add to its digest.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DigestSums {
    pub hashes: Hashes,
    pub moments: Moments,
    sketch: Vec<f64>,
}

impl Digester {
    /// For a tensor with `count` elements in all.
    pub fn new(dtype: &Dtype, count: u64) -> Self {
        Self {
            level: level(),
            hashes: Hashes::default(),
            moments: Moments::default(),
            sketcher: Sketcher::new(dtype, count),
        }
    }

    /// `start` is the position of the first of `values`, and has to be that of a block.
    pub fn add(&mut self, values: Elements, start: u64) {
        assert!(start.is_multiple_of(BLOCK as u64));
        let first_index = start / BLOCK as u64;
        with_scratch(|scratch| {
            for (index, block) in (first_index..).zip(values.chunks(BLOCK)) {
                if !self.try_add_floats(block, index, &mut scratch.before) {
                    self.add_numbers(block, index);
                }
            }
        });
    }

    pub fn finish(self) -> DigestSums {
        DigestSums {
            hashes: self.hashes,
            moments: self.moments,
            sketch: self.sketcher.finish(),
        }
    }

    /// The fast path. It adds nothing, and returns false, unless the elements are finite `f32`s.
    fn try_add_floats(&mut self, block: Elements, index: u64, scratch: &mut [f32]) -> bool {
        if !Elements::fits_f32(block.dtype) {
            return false;
        }
        let floats = &mut scratch[..block.len()];
        block.write_f32(floats);
        dispatch!(self.level, _simd => hash::unify_zeros(floats));
        let Some(moments) = dispatch!(self.level, _simd => statistics::describe(floats)) else {
            return false;
        };
        self.moments.merge(&moments);
        self.hashes.add_floats(floats, index);
        dispatch!(self.level, _simd => self.sketcher.add_floats(floats, index));
        true
    }

    fn add_numbers(&mut self, block: Elements, index: u64) {
        let start = index * BLOCK as u64;
        let numbers: Vec<Number> = block.numbers().collect();
        self.moments.merge(&plain::describe(block, start));
        self.hashes.add_numbers(&numbers, index);
        self.sketcher.add_numbers(&numbers, index);
    }
}

impl DigestSums {
    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        self.hashes.merge(next.hashes);
        self.moments.merge(&next.moments);
        for (sum, term) in self.sketch.iter_mut().zip(&next.sketch) {
            *sum += term;
        }
    }

    /// The sketch as it is stored. `None` if it is past the range of `f32`.
    pub fn rounded_sketch(&self) -> Option<Vec<f32>> {
        // Adding 0 turns −0 into 0.
        let rounded: Vec<f32> = self.sketch.iter().map(|&sum| sum as f32 + 0.0).collect();
        rounded.iter().all(|sum| sum.is_finite()).then_some(rounded)
    }
}
