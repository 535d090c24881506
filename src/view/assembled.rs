//! A tensor put together from blocks, which have to cover it exactly.
//!
//! The tensor is cut along its first axis at every border of a block, each slab along the second
//! axis, and so on. That leaves cells, each of which has to lie in just one block. Joining the cells
//! again is all the work that a read takes.

use std::ops::Range;

use super::{Shaped, View, concatenated, sliced};
use crate::catalog::Dtype;

/// Blocks in a grid are cut nowhere. Borders that do not line up could make a cell of each element.
const MAX_CUTS_PER_BLOCK: usize = 64;

/// A box of a tensor: a range of indices on each axis.
pub(crate) type Region = Box<[Range<u64>]>;

/// The elements of one region, in row-major order.
#[derive(Clone)]
pub(crate) struct Block {
    pub region: Region,
    pub values: View,
}

/// Why some blocks are no tensor.
#[derive(Debug, PartialEq)]
pub(crate) enum BadCover {
    /// No block has the element at this index.
    Hole(Vec<u64>),
    /// Two blocks have the element at this index.
    Overlap(Vec<u64>),
    TooIrregular,
}

/// The tensor of `shape` that `blocks` make up. Each must lie within it, and be delivered as `dtype`.
pub(crate) fn assembled(
    shape: &[u64],
    mut blocks: Vec<Block>,
    dtype: &Dtype,
) -> Result<View, BadCover> {
    if shape.contains(&0) {
        return Ok(concatenated(Vec::new(), 0, dtype.clone()));
    }
    blocks.retain(|block| !block.region.iter().any(Range::is_empty));
    let mut cutter = Cutter {
        dtype,
        corner: Vec::new(),
        cuts_left: blocks.len() * MAX_CUTS_PER_BLOCK,
    };
    cutter.join(shape, blocks)
}

/// The length of each axis of a region.
pub(crate) fn shape_of(region: &[Range<u64>]) -> Vec<u64> {
    region.iter().map(|range| range.end - range.start).collect()
}

struct Cutter<'a> {
    dtype: &'a Dtype,
    /// Where the current slab starts, on each axis that has been cut so far.
    corner: Vec<u64>,
    cuts_left: usize,
}

impl Cutter<'_> {
    /// Joins the blocks of one slab, which has this shape, along the next axis.
    fn join(&mut self, shape: &[u64], blocks: Vec<Block>) -> Result<View, BadCover> {
        let axis = self.corner.len();
        if axis == shape.len() {
            return self.sole_block(blocks);
        }
        let borders = borders(&blocks, axis, shape[axis]);
        let blocks_by_slab = self.cut(blocks, axis, &borders)?;

        let mut slabs = Vec::new();
        for (&[start, end], blocks) in borders.array_windows().zip(blocks_by_slab) {
            let mut shape = shape.to_vec();
            shape[axis] = end - start;
            self.corner.push(start);
            let values = self.join(&shape, blocks)?;
            self.corner.pop();
            slabs.push(Slab { values, shape });
        }
        if let [only] = &slabs[..] {
            return Ok(only.values.clone());
        }
        let parts = slabs.iter().map(Slab::shaped).collect();
        Ok(concatenated(parts, axis, self.dtype.clone()))
    }

    /// For each two neighbouring borders, the parts of the blocks that lie between them.
    fn cut(
        &mut self,
        blocks: Vec<Block>,
        axis: usize,
        borders: &[u64],
    ) -> Result<Vec<Vec<Block>>, BadCover> {
        let mut blocks_by_slab = vec![Vec::new(); borders.len() - 1];
        for block in blocks {
            let range = &block.region[axis];
            let first = borders.partition_point(|&border| border < range.start);
            let end = borders.partition_point(|&border| border < range.end);
            let cuts = end - first - 1;
            if cuts == 0 {
                blocks_by_slab[first].push(block);
                continue;
            }
            if cuts > self.cuts_left {
                return Err(BadCover::TooIrregular);
            }
            self.cuts_left -= cuts;
            for slab in first..end {
                blocks_by_slab[slab].push(block.part(axis, borders[slab]..borders[slab + 1]));
            }
        }
        Ok(blocks_by_slab)
    }

    fn sole_block(&self, blocks: Vec<Block>) -> Result<View, BadCover> {
        match &blocks[..] {
            [] => Err(BadCover::Hole(self.corner.clone())),
            [block] => Ok(block.values.clone()),
            _ => Err(BadCover::Overlap(self.corner.clone())),
        }
    }
}

/// Both ends of an axis, and each index on it at which a block starts or ends, in order.
fn borders(blocks: &[Block], axis: usize, len: u64) -> Vec<u64> {
    let mut borders = vec![0, len];
    for block in blocks {
        borders.extend([block.region[axis].start, block.region[axis].end]);
    }
    borders.sort_unstable();
    borders.dedup();
    borders
}

struct Slab {
    values: View,
    shape: Vec<u64>,
}

impl Slab {
    fn shaped(&self) -> Shaped<'_> {
        Shaped {
            values: self.values.clone(),
            shape: &self.shape,
        }
    }
}

impl Block {
    /// What it has of `indices`, which count from the start of the whole tensor.
    fn part(&self, axis: usize, indices: Range<u64>) -> Self {
        let start = self.region[axis].start;
        let own_indices = indices.start - start..indices.end - start;
        let shape = shape_of(&self.region);
        let values = sliced(self.values.clone(), &shape, axis, own_indices);
        let mut region = self.region.clone();
        region[axis] = indices;
        Self { region, values }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::view;

    /// A block in which each element is its own position in the whole tensor.
    fn block(shape: &[u64], region: &[Range<u64>]) -> Block {
        let mut positions = vec![0];
        for (range, stride) in region.iter().zip(view::row_major(shape)) {
            let along_axis = |base: u64| range.clone().map(move |index| base + index * stride);
            positions = positions.into_iter().flat_map(along_axis).collect();
        }
        Block {
            region: region.into(),
            values: view::of::<u64>(Dtype::U64, &positions),
        }
    }

    fn assemble(shape: &[u64], regions: &[Vec<Range<u64>>]) -> Result<Vec<u64>, BadCover> {
        let blocks = regions.iter().map(|region| block(shape, region)).collect();
        let values = assembled(shape, blocks, &Dtype::U64)?;
        let count: u64 = shape.iter().product();
        Ok(values.take(0, count as usize).unwrap().cast().to_vec())
    }

    /// Splits a random region along a random axis, several times. Some parts are empty.
    fn random_cover(rng: &mut Rng, shape: &[u64]) -> Vec<Vec<Range<u64>>> {
        let mut regions = vec![Vec::from_iter(shape.iter().map(|&len| 0..len))];
        for _ in 0..rng.usize(..12) {
            let mut low = regions.swap_remove(rng.usize(..regions.len()));
            let mut high = low.clone();
            let axis = rng.usize(..shape.len());
            let border = rng.u64(low[axis].start..=low[axis].end);
            low[axis].end = border;
            high[axis].start = border;
            regions.extend([low, high]);
        }
        rng.shuffle(&mut regions);
        regions
    }

    #[test]
    fn a_cover_gives_the_tensor_and_one_block_more_or_less_does_not() {
        let rng = &mut Rng::with_seed(0);
        for _ in 0..500 {
            let shape: Vec<u64> = (0..rng.usize(1..=4)).map(|_| rng.u64(1..=6)).collect();
            let mut regions = random_cover(rng, &shape);
            let expected = Vec::from_iter(0..shape.iter().product());
            assert_eq!(assemble(&shape, &regions), Ok(expected), "{regions:?}");

            regions.retain(|region| !region.iter().any(Range::is_empty));
            let chosen = regions.pop().unwrap();
            let corner = Vec::from_iter(chosen.iter().map(|range| range.start));
            let hole = BadCover::Hole(corner.clone());
            assert_eq!(assemble(&shape, &regions), Err(hole), "{regions:?}");

            regions.extend([chosen.clone(), chosen]);
            let overlap = BadCover::Overlap(corner);
            assert_eq!(assemble(&shape, &regions), Err(overlap), "{regions:?}");
        }
    }

    #[test]
    fn a_pinwheel_is_a_cover_though_no_straight_cut_divides_it() {
        let regions = [
            vec![0..1, 0..2],
            vec![0..2, 2..3],
            vec![2..3, 1..3],
            vec![1..3, 0..1],
            vec![1..2, 1..2],
        ];
        assert_eq!(assemble(&[3, 3], &regions), Ok(Vec::from_iter(0..9)));
    }

    #[test]
    fn a_scalar_is_one_block_and_an_empty_tensor_needs_none() {
        assert_eq!(assemble(&[], &[vec![]]), Ok(vec![0]));
        assert_eq!(assemble(&[], &[]), Err(BadCover::Hole(vec![])));
        assert_eq!(assemble(&[0, 3], &[]), Ok(vec![]));
    }

    #[test]
    fn many_rows_beside_many_columns_are_refused() {
        const SIDE: u64 = 200;
        let mut regions = Vec::new();
        for index in 0..SIDE {
            regions.push(vec![index..index + 1, SIDE..SIDE + 1]);
            regions.push(vec![0..SIDE, index..index + 1]);
        }
        let result = assemble(&[SIDE, SIDE + 1], &regions);
        assert_eq!(result, Err(BadCover::TooIrregular));
    }
}
