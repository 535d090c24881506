//! The arithmetic that every scheme shares: `(code − zero) · scale + bias`, block by block.

use std::sync::Arc;

use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::kernel::vectorized;
use crate::view::{Buffer, Piece, Values, View, pieces};

/// A matrix of codes, with a grid of scales over it. Blocks at the edges may be partial.
pub(super) struct Affine {
    pub codes: View,
    pub columns: u64,
    /// Rows and columns of codes to one scale.
    pub block: (u64, u64),
    /// Scales in a row of the grid.
    pub groups: u64,
    pub scales: View,
    pub zeros: Option<View>,
    pub biases: Option<View>,
    /// Taken off every code.
    pub offset: f32,
    /// Each column's group, where groups are not runs of columns; and the name to blame for a bad one.
    pub order: Option<(View, String)>,
    /// One value that every scale is divided by.
    pub divisor: Option<View>,
}

impl Affine {
    pub fn new(codes: View, columns: u64, block: (u64, u64), scales: View) -> Self {
        let block = (block.0.max(1), block.1.max(1));
        let groups = columns.div_ceil(block.1);
        Self {
            codes,
            columns,
            block,
            groups,
            scales,
            zeros: None,
            biases: None,
            offset: 0.0,
            order: None,
            divisor: None,
        }
    }

    pub fn view(self) -> View {
        Arc::new(self)
    }

    /// The grid's cells from that of the first element to that of the last.
    fn cells(&self, first: u64, last: u64) -> std::ops::Range<u64> {
        let row_start = |element: u64| element / self.columns / self.block.0 * self.groups;
        match self.order.is_none() && first / self.columns == last / self.columns {
            true => {
                row_start(first) + first % self.columns / self.block.1
                    ..row_start(last) + last % self.columns / self.block.1 + 1
            }
            false => row_start(first)..row_start(last) + self.groups,
        }
    }

    /// The groups of `count` columns, unless they are the plain runs.
    fn order(&self, count: usize) -> Result<Option<Buffer>> {
        let Some((order, name)) = &self.order else {
            return Ok(None);
        };
        let order = order.take(0, count)?;
        let (mut plain, mut valid) = (true, true);
        for (group, columns) in (0..).zip(order.cast::<u32>().chunks(self.block.1 as usize)) {
            plain &= columns
                .iter()
                .fold(0, |differing, &stated| differing | (stated ^ group))
                == 0;
            valid &= columns
                .iter()
                .max()
                .is_none_or(|&most| u64::from(most) < self.groups);
        }
        if !valid {
            return Err(Error::invalid(format!(
                "it names a group outside the {} that have scales",
                self.groups
            ))
            .in_file(name));
        }
        Ok((!plain).then_some(order))
    }
}

/// The zero, scale and bias of some cells.
struct Grid<'a> {
    zeros: Option<&'a [f32]>,
    scales: &'a [f32],
    biases: Option<&'a [f32]>,
    offset: f32,
}

impl Grid<'_> {
    #[inline(always)]
    fn at(&self, cell: usize) -> impl Fn(f32) -> f32 {
        let zero = self.offset + self.zeros.map_or(0.0, |zeros| zeros[cell]);
        let (scale, bias) = (
            self.scales[cell],
            self.biases.map_or(0.0, |biases| biases[cell]),
        );
        move |code| (code - zero) * scale + bias
    }
}

impl Values for Affine {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        let Some(last) = (out.len() as u64).checked_sub(1) else {
            return Ok(());
        };
        let cells = self.cells(start, start + last);
        let take = |view: &View| view.take_f32(cells.start, (cells.end - cells.start) as usize);
        let (mut scales, zeros, biases) = (
            take(&self.scales)?,
            self.zeros.as_ref().map(take).transpose()?,
            self.biases.as_ref().map(take).transpose()?,
        );
        if let Some(divisor) = &self.divisor {
            let divisor = divisor.take_f32(0, 1)?.cast::<f32>()[0];
            scales
                .cast_mut::<f32>()
                .iter_mut()
                .for_each(|scale| *scale /= divisor);
        }
        let grid = Grid {
            zeros: zeros.as_ref().map(Buffer::cast),
            scales: scales.cast(),
            biases: biases.as_ref().map(Buffer::cast),
            offset: self.offset,
        };
        let order = self.order(self.columns as usize)?;
        self.codes.read_f32(start, out)?;
        vectorized(
            #[inline(always)]
            || {
                for Piece {
                    row,
                    column,
                    at,
                    len,
                } in pieces(start, out.len(), self.columns)
                {
                    let cell = |group: u64| {
                        (row / self.block.0 * self.groups + group - cells.start) as usize
                    };
                    let values = &mut out[at..][..len];
                    if let Some(order) = &order {
                        let (first, groups) = (cell(0), &order.cast::<u32>()[column as usize..]);
                        values.iter_mut().zip(groups).for_each(|(value, &group)| {
                            *value = grid.at(first + group as usize)(*value)
                        });
                        continue;
                    }
                    let (head, rest) = values.split_at_mut(
                        (self.block.1 - column % self.block.1).min(len as u64) as usize,
                    );
                    let groups = std::iter::once(head)
                        .chain(rest.chunks_mut(self.block.1.min(len as u64) as usize));
                    for (cell, group) in (cell(column / self.block.1)..).zip(groups) {
                        // Groups are short, so the loop is cut into vectors by hand.
                        let (decode, (vectors, rest)) =
                            (grid.at(cell), group.as_chunks_mut::<16>());
                        for vector in vectors {
                            *vector = vector.map(&decode);
                        }
                        rest.iter_mut().for_each(|value| *value = decode(*value));
                    }
                }
            },
        );
        Ok(())
    }

    fn announce(&self) {
        let optional = [&self.zeros, &self.biases, &self.divisor]
            .into_iter()
            .flatten()
            .chain(self.order.as_ref().map(|order| &order.0));
        optional
            .chain([&self.scales, &self.codes])
            .for_each(|view| view.announce());
    }
}
