//! Codes of a few bits: taking them out of bytes, and looking up what they stand for.

use super::{Values, View, derived, pieces};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::{self, vectorized};

/// Rows of `columns` codes, packed from the lowest bits up and across byte boundaries.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub bits: u32,
    pub columns: u64,
    /// A row's length in the source, padding included.
    pub row_bytes: u64,
    /// The first 4-bit code of a byte is its upper half.
    pub high_first: bool,
}

/// The codes in `source`'s bytes, whatever dtype those are stored as, one `U8` each.
pub(crate) fn unpacked(source: View, packing: Packing) -> View {
    let Packing {
        bits,
        row_bytes,
        high_first,
        ..
    } = packing;
    // Without padding the rows are one long row, which unpacks in fewer, longer loops.
    let dense = packing.columns * u64::from(bits) == row_bytes * 8;
    let columns = if dense { u64::MAX } else { packing.columns };
    derived(source, Dtype::U8, move |source, start, out| {
        let Some(last) = (out.len() as u64).checked_sub(1) else {
            return Ok(());
        };
        let bit_of = |row: u64, column: u64| row * row_bytes * 8 + column * u64::from(bits);
        let word = source.dtype().size() as u64 * 8;
        let first = bit_of(start / columns, start % columns) / word;
        let end = (bit_of((start + last) / columns, (start + last) % columns) + u64::from(bits))
            .div_ceil(word);
        let bytes = source.take(first, (end - first) as usize)?;
        for piece in pieces(start, out.len(), columns) {
            let bit = (bit_of(piece.row, piece.column) - first * word) as usize;
            let out = &mut out[piece.at..][..piece.len];
            match bits {
                8 => out.copy_from_slice(&bytes[bit / 8..][..piece.len]),
                4 => nibbles(&bytes[bit / 8..], !bit.is_multiple_of(8), high_first, out),
                _ => any_width(&bytes, bit, bits as usize, out),
            }
        }
        Ok(())
    })
}

fn nibbles(mut bytes: &[u8], mid_byte: bool, high_first: bool, mut out: &mut [u8]) {
    let (first, second) = if high_first { (4, 0) } else { (0, 4) };
    if mid_byte {
        out[0] = (bytes[0] >> second) & 15;
        (bytes, out) = (&bytes[1..], &mut out[1..]);
    }
    let (pairs, rest) = out.as_chunks_mut::<2>();
    if let [last] = rest {
        *last = (bytes[pairs.len()] >> first) & 15;
    }
    vectorized(
        #[inline(always)]
        move || {
            pairs
                .iter_mut()
                .zip(bytes)
                .for_each(|(pair, byte)| *pair = [(byte >> first) & 15, (byte >> second) & 15])
        },
    );
}

fn any_width(bytes: &[u8], first_bit: usize, bits: usize, out: &mut [u8]) {
    for (index, out) in out.iter_mut().enumerate() {
        let bit = first_bit + index * bits;
        let window =
            u16::from_le_bytes([bytes[bit / 8], bytes.get(bit / 8 + 1).copied().unwrap_or(0)]);
        *out = ((window >> (bit % 8)) & ((1 << bits) - 1)) as u8;
    }
}

/// The table's entry for each one-byte code.
pub(crate) fn lookup(codes: View, table: &'static [f32; 256]) -> View {
    derived(codes, Dtype::F32, move |codes, start, out| {
        look_up(codes, table, start, out)
    })
}

/// As [`lookup`], where the table is a tensor of `len` entries. It is not read until the codes are.
pub(crate) fn lookup_in(codes: View, table: View, len: usize) -> View {
    struct Lookup(View, View, usize);

    impl Values for Lookup {
        fn dtype(&self) -> &Dtype {
            &Dtype::F32
        }

        fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
            let mut table = [0.0; 256];
            self.1.read_f32(0, &mut table[..self.2])?;
            look_up(&self.0, &table, start, out)
        }

        fn announce(&self) {
            self.1.announce();
            self.0.announce();
        }
    }
    std::sync::Arc::new(Lookup(codes, table, len))
}

fn look_up(codes: &View, table: &[f32; 256], start: u64, out: &mut [u8]) -> Result<()> {
    let out: &mut [f32] = bytemuck::cast_slice_mut(out);
    kernel::look_up(&codes.take(start, out.len())?, table, out);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_any_width_unpacks() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for _ in 0..500 {
            let (bits, columns, rows) = (rng.usize(1..=8), rng.usize(1..70), rng.usize(1..5));
            let row_words = (columns * bits).div_ceil(32);
            let words: Vec<u32> = (0..rows * row_words).map(|_| rng.u32(..)).collect();
            let bit =
                |row: usize, at: usize| (words[row * row_words + at / 32] >> (at % 32)) as u8 & 1;
            let code = |i: usize| {
                (0..bits)
                    .map(|b| bit(i / columns, i % columns * bits + b) << b)
                    .sum::<u8>()
            };
            let packing = Packing {
                bits: bits as u32,
                columns: columns as u64,
                row_bytes: row_words as u64 * 4,
                high_first: false,
            };
            let view = unpacked(crate::view::of(Dtype::U32, &words), packing);
            let start = rng.usize(..rows * columns);
            let end = rng.usize(start..=rows * columns);
            assert_eq!(
                view.take(start as u64, end - start).unwrap()[..],
                (start..end).map(code).collect::<Vec<_>>()
            );
        }
    }
}
