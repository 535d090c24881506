//! Takes codes of 1 to 8 bits out of the bytes that they are packed in.

use std::sync::Arc;

use super::pieces::pieces;
use super::{Values, View};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::vectorized;

/// Rows of `columns` codes, packed from the lowest bits up and across byte boundaries.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    /// The width of a code.
    pub bits: u32,
    pub columns: u64,
    /// A row's length in the source, padding included.
    pub row_bytes: u64,
    /// Only 4-bit codes heed this.
    pub nibble_order: NibbleOrder,
}

/// Which half of a byte holds the first of its two 4-bit codes.
#[derive(Clone, Copy)]
pub(crate) enum NibbleOrder {
    LowFirst,
    HighFirst,
}

/// The codes in `source`'s bytes, whatever dtype those are stored as, one `U8` each.
pub(crate) fn unpacked(source: View, mut packing: Packing) -> View {
    // Without padding the rows are one long row, which unpacks in fewer, longer loops.
    let has_padding = packing.columns * u64::from(packing.bits) != packing.row_bytes * 8;
    if !has_padding {
        packing.columns = u64::MAX;
    }
    Arc::new(Unpacked { source, packing })
}

struct Unpacked {
    source: View,
    packing: Packing,
}

impl Values for Unpacked {
    fn dtype(&self) -> &Dtype {
        &Dtype::U8
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let packing = self.packing;
        let last = start + out.len() as u64 - 1;
        let start_bit = packing.bit_of_position(start);
        let end_bit = packing.bit_of_position(last) + u64::from(packing.bits);

        // The source is read in whole elements, which are words to the codes.
        let word_bits = self.source.dtype().size() as u64 * 8;
        let first_word = start_bit / word_bits;
        let word_count = end_bit.div_ceil(word_bits) - first_word;
        let bytes = self.source.take(first_word, word_count as usize)?;

        for piece in pieces(start, out.len(), packing.columns) {
            let first_bit = packing.bit_of(piece.row, piece.column) - first_word * word_bits;
            packing.unpack(&bytes, first_bit as usize, &mut out[piece.range()]);
        }
        Ok(())
    }

    fn announce(&self) {
        self.source.announce();
    }
}

impl Packing {
    /// Where a code starts, in bits from the start of the source.
    fn bit_of(self, row: u64, column: u64) -> u64 {
        row * self.row_bytes * 8 + column * u64::from(self.bits)
    }

    fn bit_of_position(self, position: u64) -> u64 {
        self.bit_of(position / self.columns, position % self.columns)
    }

    /// Fills `out` with the codes that follow each other from `first_bit` on.
    fn unpack(self, bytes: &[u8], first_bit: usize, out: &mut [u8]) {
        match self.bits {
            8 => out.copy_from_slice(&bytes[first_bit / 8..][..out.len()]),
            4 => unpack_nibbles(bytes, first_bit, self.nibble_order, out),
            bits => unpack_any_width(bytes, first_bit, bits as usize, out),
        }
    }
}

impl NibbleOrder {
    /// A byte's two codes, in order.
    #[inline(always)]
    fn split(self, byte: u8) -> [u8; 2] {
        let low = byte & 0x0f;
        let high = byte >> 4;
        match self {
            Self::LowFirst => [low, high],
            Self::HighFirst => [high, low],
        }
    }
}

fn unpack_nibbles(bytes: &[u8], first_bit: usize, order: NibbleOrder, mut out: &mut [u8]) {
    let mut bytes = &bytes[first_bit / 8..];
    let starts_mid_byte = !first_bit.is_multiple_of(8);
    if starts_mid_byte {
        let [_, second] = order.split(bytes[0]);
        out[0] = second;
        bytes = &bytes[1..];
        out = &mut out[1..];
    }
    let (pairs, rest) = out.as_chunks_mut::<2>();
    if let [last] = rest {
        let [first, _] = order.split(bytes[pairs.len()]);
        *last = first;
    }
    vectorized(
        #[inline(always)]
        move || {
            for (pair, &byte) in pairs.iter_mut().zip(bytes) {
                *pair = order.split(byte);
            }
        },
    );
}

fn unpack_any_width(bytes: &[u8], first_bit: usize, bits: usize, out: &mut [u8]) {
    let mask = (1 << bits) - 1;
    for (index, code) in out.iter_mut().enumerate() {
        let bit = first_bit + index * bits;
        // A code spans at most two bytes. The last code may have no second one.
        let low = bytes[bit / 8];
        let high = bytes.get(bit / 8 + 1).copied().unwrap_or(0);
        let window = u16::from_le_bytes([low, high]);
        *code = ((window >> (bit % 8)) & mask) as u8;
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::view;

    /// One code of a row, taken a bit at a time.
    fn code_in(row: &[u32], column: usize, bits: usize) -> u8 {
        let mut code = 0;
        for place in 0..bits {
            let bit = column * bits + place;
            let value = (row[bit / 32] >> (bit % 32)) & 1;
            code |= (value as u8) << place;
        }
        code
    }

    #[test]
    fn any_range_of_any_width_unpacks() {
        let mut rng = Rng::with_seed(0);
        for _ in 0..500 {
            let bits = rng.usize(1..=8);
            let columns = rng.usize(1..70);
            let rows = rng.usize(1..5);
            let row_words = (columns * bits).div_ceil(32);
            let words: Vec<u32> = (0..rows * row_words).map(|_| rng.u32(..)).collect();
            let mut expected = Vec::new();
            for row in words.chunks(row_words) {
                expected.extend((0..columns).map(|column| code_in(row, column, bits)));
            }

            let packing = Packing {
                bits: bits as u32,
                columns: columns as u64,
                row_bytes: (row_words * size_of::<u32>()) as u64,
                nibble_order: NibbleOrder::LowFirst,
            };
            let codes = unpacked(view::of(Dtype::U32, &words), packing);
            let start = rng.usize(..expected.len());
            let end = rng.usize(start..=expected.len());
            let found = codes.take(start as u64, end - start).unwrap();
            assert_eq!(found[..], expected[start..end]);
        }
    }
}
