//! Slices, transposes and permutations: any shape and strides over another view.
//!
//! Reading a transposed matrix row by row would touch every row of its source each time. So the
//! view is gathered in tiles of whole rows, which later reads are served from.

use std::sync::Arc;

use super::{Buffer, Memo, Values, View};
use crate::catalog::Dtype;
use crate::error::Result;

/// Source bytes that are rearranged at once; they stay in the L2 cache.
const STAGE_BYTES: u64 = 128 << 10;
const MAX_TILE_BYTES: u64 = 16 << 20;
/// Reading this many unwanted bytes costs less than another call.
const GAP_BYTES: u64 = 4096;

/// One axis of a copy, with its strides in elements.
#[derive(Debug, Clone, Copy)]
struct Axis {
    len: u64,
    from: u64,
    to: u64,
}

struct Strided {
    source: View,
    offset: u64,
    axes: Vec<Axis>,
    /// A tile is one index of each axis before `cut`, `step` indices of that one, and all of the rest.
    cut: usize,
    step: u64,
    tiles: Memo,
}

/// The strides of a contiguous tensor.
pub(crate) fn row_major(shape: &[u64]) -> Vec<u64> {
    (1..=shape.len())
        .map(|axis| shape[axis..].iter().product())
        .collect()
}

/// A tensor of `shape` with its last two axes swapped.
pub(crate) fn transposed(source: View, shape: &[u64]) -> View {
    let (mut shape, mut strides, rank) = (shape.to_vec(), row_major(shape), shape.len());
    shape.swap(rank - 2, rank - 1);
    strides.swap(rank - 2, rank - 1);
    strided(source, 0, &shape, &strides)
}

/// Element `i` of the result is element `offset + Σ i·strides` of the source, which must hold it.
pub(crate) fn strided(source: View, offset: u64, shape: &[u64], strides: &[u64]) -> View {
    let mut axes = Vec::<Axis>::new();
    for ((&len, &from), to) in shape
        .iter()
        .zip(strides)
        .zip(row_major(shape))
        .filter(|((len, _), _)| **len != 1)
    {
        match axes.last_mut() {
            Some(outer) if Some(outer.from) == len.checked_mul(from) => {
                *outer = Axis {
                    len: outer.len * len,
                    from,
                    to,
                }
            }
            _ => axes.push(Axis { len, from, to }),
        }
    }
    if shape.contains(&0) || matches!(axes[..], [] | [Axis { from: 1, .. }]) {
        let dtype = source.dtype().clone();
        return super::derived(source, dtype, move |source, start, out| {
            source.read(offset + start, out)
        });
    }
    // The tile is as small as it can be while it takes long runs from the source.
    let size = source.dtype().size() as u64;
    let along_source = axes
        .iter()
        .filter(|axis| axis.from > 0)
        .min_by_key(|axis| axis.from);
    let wanted = along_source.map_or(0, |axis| {
        (axis.to * size).saturating_mul(axis.len.min(GAP_BYTES / size))
    });
    let tile = wanted.clamp(
        STAGE_BYTES,
        if wanted / 16 > MAX_TILE_BYTES / 4 {
            MAX_TILE_BYTES
        } else {
            MAX_TILE_BYTES / 4
        },
    ) / size;
    let cut = axes
        .iter()
        .position(|axis| axis.to <= tile)
        .unwrap_or(axes.len() - 1);
    let step = (tile / axes[cut].to).min(axes[cut].len);
    Arc::new(Strided {
        source,
        offset,
        axes,
        cut,
        step,
        tiles: Memo::new(),
    })
}

fn count(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

fn span(axes: &[Axis]) -> u64 {
    1 + axes
        .iter()
        .map(|axis| (axis.len - 1) * axis.from)
        .sum::<u64>()
}

impl Strided {
    fn size(&self) -> u64 {
        self.source.dtype().size() as u64
    }

    /// The `len` indices of the cut axis that start at element `first`.
    fn tile(&self, first: u64, len: u64) -> Result<Buffer> {
        let from = self.offset
            + self.axes[..=self.cut]
                .iter()
                .map(|axis| first / axis.to % axis.len * axis.from)
                .sum::<u64>();
        let mut axes = self.axes[self.cut..].to_vec();
        axes[0].len = len;
        let mut tile = Buffer::new((count(&axes) * self.size()) as usize);
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.from));
        self.gather(&mut axes, from, &mut tile)?;
        Ok(tile)
    }

    /// Copies a box, whose axes are in the source's order, in parts that fit the cache.
    fn gather(&self, axes: &mut [Axis], from: u64, out: &mut [u8]) -> Result<()> {
        let size = self.size();
        if count(axes) * size > STAGE_BYTES {
            let outer = axes
                .iter()
                .position(|axis| axis.len > 1)
                .expect("a large box has a long axis");
            let whole = axes[outer];
            for (first, len) in [
                (0, whole.len / 2),
                (whole.len / 2, whole.len - whole.len / 2),
            ] {
                axes[outer].len = len;
                self.gather(
                    axes,
                    from + first * whole.from,
                    &mut out[(first * whole.to * size) as usize..],
                )?;
            }
            axes[outer] = whole;
            return Ok(());
        }
        let compact = row_major(&axes.iter().map(|axis| axis.len).collect::<Vec<_>>());
        let inward: Vec<_> = axes
            .iter()
            .zip(&compact)
            .map(|(axis, &to)| Axis { to, ..*axis })
            .collect();
        let mut stage = Buffer::new((count(axes) * size) as usize);
        self.stage(&inward, from, &mut stage)?;
        let mut outward: Vec<_> = axes
            .iter()
            .zip(&compact)
            .map(|(axis, &from)| Axis { from, ..*axis })
            .collect();
        outward.sort_by_key(|axis| std::cmp::Reverse(axis.to));
        copy(size, &outward, &stage, out);
        Ok(())
    }

    /// Reads a small box into `out`, which it fills, in the source's order.
    fn stage(&self, axes: &[Axis], from: u64, out: &mut [u8]) -> Result<()> {
        let size = self.size();
        if axes
            .iter()
            .all(|axis| axis.len == 1 || axis.from == axis.to)
        {
            return self.source.read(from, out);
        }
        let (outer, inner) = (axes[0], &axes[1..]);
        if outer.from.saturating_sub(span(inner)) * size <= GAP_BYTES
            && span(axes) * size <= 8 * STAGE_BYTES
        {
            copy(
                size,
                axes,
                &self.source.take(from, span(axes) as usize)?,
                out,
            );
            return Ok(());
        }
        let parts = out.chunks_mut((outer.to * size) as usize);
        (0..)
            .zip(parts)
            .try_for_each(|(index, part)| self.stage(inner, from + index * outer.from, part))
    }
}

fn copy(size: u64, axes: &[Axis], from: &[u8], to: &mut [u8]) {
    fn items<T: Copy>(axes: &[Axis], from: &[T], to: &mut [T]) {
        match *axes {
            [] => to[0] = from[0],
            [
                Axis {
                    len,
                    from: 1,
                    to: 1,
                },
            ] => to[..len as usize].copy_from_slice(&from[..len as usize]),
            [
                Axis {
                    len,
                    from: step,
                    to: 1,
                },
            ] => {
                to[..len as usize]
                    .iter_mut()
                    .enumerate()
                    .for_each(|(index, to)| *to = from[index * step as usize]);
            }
            [outer, ref inner @ ..] => {
                for index in 0..outer.len {
                    items(
                        inner,
                        &from[(index * outer.from) as usize..],
                        &mut to[(index * outer.to) as usize..],
                    );
                }
            }
        }
    }
    fn sized<const N: usize>(axes: &[Axis], from: &[u8], to: &mut [u8]) {
        items(axes, from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
    }
    match size {
        1 => sized::<1>(axes, from, to),
        2 => sized::<2>(axes, from, to),
        4 => sized::<4>(axes, from, to),
        8 => sized::<8>(axes, from, to),
        _ => sized::<16>(axes, from, to),
    }
}

impl Values for Strided {
    fn dtype(&self) -> &Dtype {
        self.source.dtype()
    }

    fn read(&self, mut start: u64, mut out: &mut [u8]) -> Result<()> {
        let (cut, size) = (self.axes[self.cut], self.size());
        while !out.is_empty() {
            let index = start / cut.to % cut.len;
            let first = start - start % cut.to - index % self.step * cut.to;
            let len = self.step.min(cut.len - (index - index % self.step));
            let taken = (first + len * cut.to - start).min(out.len() as u64 / size);
            let tile = self
                .tiles
                .get(first, taken, len * cut.to, || self.tile(first, len))?;
            let part;
            (part, out) = out.split_at_mut((taken * size) as usize);
            part.copy_from_slice(&tile[((start - first) * size) as usize..][..part.len()]);
            start += taken;
        }
        Ok(())
    }

    fn announce(&self) {
        self.source.announce();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_strides_give_the_elements_that_indexing_gives() {
        let rng = &mut fastrand::Rng::with_seed(0);
        let source = crate::view::of(Dtype::U32, &(0..4_000_000u32).collect::<Vec<_>>());
        for round in 0..300 {
            let rank = rng.usize(1..=4);
            let most = [3_000_000, 1900, 150, 43][rank - 1] / if round % 10 == 0 { 1 } else { 8 };
            let whole: Vec<u64> = (0..rank).map(|_| rng.u64(1..=most)).collect();
            let mut axes: Vec<(u64, u64)> = whole.iter().copied().zip(row_major(&whole)).collect();
            for (len, stride) in &mut axes {
                match rng.usize(..6) {
                    0 => *len = rng.u64(1..=*len),
                    1 => (*len, *stride) = (len.div_ceil(3), *stride * 3),
                    2 => *stride = 0,
                    _ => {}
                }
            }
            rng.shuffle(&mut axes);
            let (shape, strides): (Vec<u64>, Vec<u64>) = axes.into_iter().unzip();
            let (view, inner) = (
                strided(source.clone(), 5, &shape, &strides),
                row_major(&shape),
            );
            let expected = |i: u64| {
                5 + (0..rank)
                    .map(|axis| i / inner[axis] % shape[axis] * strides[axis])
                    .sum::<u64>() as u32
            };
            let total: u64 = shape.iter().product();
            let start = rng.u64(..total);
            let end = rng.u64(start..=total);
            let found = view.take(start, (end - start) as usize).unwrap();
            assert!(
                found
                    .cast::<u32>()
                    .iter()
                    .copied()
                    .eq((start..end).map(expected)),
                "{shape:?} {strides:?}"
            );
        }
    }
}
