//! Slices, transposes and permutations: any shape and strides over another view.
//!
//! Reading a transposed matrix row by row would touch every row of its source each time. So the
//! view is gathered in tiles of whole rows, which later reads are served from. `tiled` chooses the
//! tiles and keeps them, `bands` shares one out among threads, `gather` fills a band from the source,
//! and `copy` rearranges bytes in memory.

mod axis;
mod bands;
mod copy;
mod gather;
mod tiled;

use std::sync::Arc;

pub(crate) use axis::row_major;

use super::View;
use super::map::derived;
use axis::Axis;
use tiled::Tiled;

/// A tensor of `shape`, which has two axes or more, with its last two swapped.
pub(crate) fn transposed(source: View, shape: &[u64]) -> View {
    let rank = shape.len();
    let mut strides = row_major(shape);
    let mut shape = shape.to_vec();
    strides.swap(rank - 2, rank - 1);
    shape.swap(rank - 2, rank - 1);
    strided(source, 0, &shape, &strides)
}

/// Element `i` of the result is element `offset + Σ i·strides` of the source, which must hold it.
pub(crate) fn strided(source: View, offset: u64, shape: &[u64], strides: &[u64]) -> View {
    let axes = simplified_axes(shape, strides);
    let is_one_run = match axes[..] {
        [] => true,
        [axis] => axis.source_stride == 1,
        _ => false,
    };
    if is_one_run || shape.contains(&0) {
        return shifted(source, offset);
    }
    Arc::new(Tiled::new(source, offset, axes))
}

/// The source's elements from `offset` on.
fn shifted(source: View, offset: u64) -> View {
    if offset == 0 {
        return source;
    }
    let dtype = source.dtype().clone();
    derived(source, dtype, move |source, start, out| {
        source.read(offset + start, out)
    })
}

/// The fewest axes that give the same elements: those of length 1 are dropped, and an axis that
/// carries on in the source where the one inside it ends is joined with that one.
fn simplified_axes(shape: &[u64], strides: &[u64]) -> Vec<Axis> {
    let mut axes: Vec<Axis> = Vec::new();
    for (index, target_stride) in row_major(shape).into_iter().enumerate() {
        let mut axis = Axis {
            len: shape[index],
            source_stride: strides[index],
            target_stride,
        };
        if axis.len == 1 {
            continue;
        }
        let extent = axis.len.checked_mul(axis.source_stride);
        if let Some(outer) = axes.pop_if(|outer| Some(outer.source_stride) == extent) {
            axis.len *= outer.len;
        }
        axes.push(axis);
    }
    axes
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use fastrand::Rng;

    use super::*;
    use crate::catalog::Dtype;
    use crate::view;

    const SOURCE_LEN: u32 = 4_000_000;
    /// For ranks 1 to 4, a length of axis with which a tensor fits the source, at any step.
    const MAX_AXIS_LEN: [u64; 4] = [3_000_000, 1900, 150, 43];
    const OFFSET: u64 = 5;

    struct Layout {
        shape: Vec<u64>,
        strides: Vec<u64>,
    }

    impl Layout {
        /// A contiguous tensor, with some axes cut short, stepped or broadcast, and all shuffled.
        fn random(rng: &mut Rng, rank: usize, max_len: u64) -> Self {
            let mut shape: Vec<u64> = (0..rank).map(|_| rng.u64(1..=max_len)).collect();
            let mut strides = row_major(&shape);
            for (len, stride) in shape.iter_mut().zip(&mut strides) {
                match rng.usize(..6) {
                    0 => *len = rng.u64(1..=*len),
                    1 => {
                        *len = len.div_ceil(3);
                        *stride *= 3;
                    }
                    2 => *stride = 0,
                    _ => {}
                }
            }
            let mut order: Vec<usize> = (0..rank).collect();
            rng.shuffle(&mut order);
            Self {
                shape: order.iter().map(|&axis| shape[axis]).collect(),
                strides: order.iter().map(|&axis| strides[axis]).collect(),
            }
        }

        fn source_position(&self, mut position: u64) -> u64 {
            let mut source_position = OFFSET;
            for (len, stride) in self.shape.iter().zip(&self.strides).rev() {
                source_position += position % len * stride;
                position /= len;
            }
            source_position
        }
    }

    #[test]
    fn a_few_columns_of_short_rows_take_few_reads() {
        const ROWS: u64 = 5000;
        const COLUMNS: u64 = 300;
        let reads = Arc::new(AtomicUsize::new(0));
        let counter = reads.clone();
        let matrix = view::of(Dtype::U32, &vec![0_u32; (ROWS * COLUMNS) as usize]);
        let counted = derived(matrix, Dtype::U32, move |source, start, out| {
            counter.fetch_add(1, Relaxed);
            source.read(start, out)
        });

        strided(counted, 0, &[4, ROWS], &[1, COLUMNS])
            .take(0, 4 * ROWS as usize)
            .unwrap();

        assert!(reads.load(Relaxed) < 50, "{reads:?}");
    }

    #[test]
    fn any_strides_give_the_elements_that_indexing_gives() {
        let rng = &mut Rng::with_seed(0);
        // Each element of the source is its own position.
        let source = view::of(Dtype::U32, &(0..SOURCE_LEN).collect::<Vec<_>>());
        for round in 0..300 {
            let rank = rng.usize(1..=4);
            // One tensor in ten may be large enough for several tiles.
            let shrink = if round % 10 == 0 { 1 } else { 8 };
            let layout = Layout::random(rng, rank, MAX_AXIS_LEN[rank - 1] / shrink);
            let Layout { shape, strides } = &layout;
            let total: u64 = shape.iter().product();
            let start = rng.u64(..total);
            let end = rng.u64(start..=total);

            let values = strided(source.clone(), OFFSET, shape, strides);
            let found = values.take(start, (end - start) as usize).unwrap();
            let found = found.cast::<u32>().iter().copied().map(u64::from);
            let expected = (start..end).map(|position| layout.source_position(position));
            assert!(found.eq(expected), "{shape:?} {strides:?}");
        }
    }
}
