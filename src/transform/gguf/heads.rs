//! Puts back in order the rows that the converter has moved within heads, or with them.

use super::architectures::Change;
use super::counts::{
    KEY_HEADS, LINEAR_KEY_HEADS, LINEAR_KEY_SIZE, LINEAR_VALUE_HEADS, QUERY_HEADS,
};
use super::reshape;
use crate::checkpoint::{Checkpoint, Content, Tensor};
use crate::error::Result;
use crate::view::{self, Shaped, View};

const MISFIT: &str =
    "the GGUF's head counts are missing or do not fit its shape, so its order is unknown";

/// A tensor that does not fit the head counts in the metadata is not compared.
pub(super) fn restore_order(tensor: &mut Tensor, change: Change, gguf: &Checkpoint) -> Result<()> {
    if matches!(change, Change::Nothing | Change::Norm) || tensor.descriptor.elements() == 0 {
        return Ok(());
    }
    let Some(swap) = Swap::of(tensor.shape(), change, gguf) else {
        tensor.content = Content::Unknown(MISFIT.into());
        return Ok(());
    };
    tensor.map_values(|values| swap.undo(values));
    if change == Change::Convolution
        && let [channels, width] = *tensor.shape()
    {
        reshape::set_shape(tensor, &[channels, 1, width])?;
    }
    Ok(())
}

/// The rows of linear attention's queries and keys together.
fn linear_query_and_key_rows(gguf: &Checkpoint) -> Option<u64> {
    let heads = LINEAR_KEY_HEADS.of_gguf(gguf)?;
    let key_rows = heads.checked_mul(LINEAR_KEY_SIZE.of_gguf(gguf)?)?;
    key_rows.checked_mul(2)
}

/// After its first `skipped` elements, the source had the shape `[outer, first, second, inner]`, and
/// the converter swapped the two middle axes.
#[derive(Clone, Copy)]
struct Swap {
    skipped: u64,
    outer: u64,
    first: u64,
    second: u64,
    inner: u64,
}

impl Swap {
    /// `None` if the shape, which has elements, does not divide as the counts say.
    fn of(shape: &[u64], change: Change, gguf: &Checkpoint) -> Option<Self> {
        let (&rows, row_shape) = shape.split_first()?;
        let columns: u64 = row_shape.iter().product();
        match change {
            Change::Nothing | Change::Norm => None,
            Change::QueryHeads => Self::of_halves(rows, columns, QUERY_HEADS.of_gguf(gguf)?),
            Change::KeyHeads => Self::of_halves(rows, columns, KEY_HEADS.of_gguf(gguf)?),
            Change::ValueRows | Change::Decay => Self::of_value_heads(rows, columns, gguf),
            Change::Convolution if shape.len() != 2 => None,
            Change::LastValueRows | Change::Convolution => {
                let skipped_rows = linear_query_and_key_rows(gguf)?;
                let swap = Self::of_value_heads(rows.checked_sub(skipped_rows)?, columns, gguf)?;
                Some(Self {
                    skipped: skipped_rows * columns,
                    ..swap
                })
            }
            Change::ValueColumns => Some(Self {
                outer: rows,
                ..Self::of_value_heads(columns, 1, gguf)?
            }),
        }
    }

    /// In each head, GGUF's row `2j` is row `j` of the first half, and row `2j + 1` is row `j` of
    /// the second.
    fn of_halves(rows: u64, columns: u64, heads: u64) -> Option<Self> {
        Some(Self {
            skipped: 0,
            outer: heads,
            first: 2,
            second: divide(rows, heads.checked_mul(2)?)?,
            inner: columns,
        })
    }

    /// With K key heads and r value heads to each, value head `k·r + j` is GGUF's `j·K + k`.
    fn of_value_heads(rows: u64, columns: u64, gguf: &Checkpoint) -> Option<Self> {
        let key_heads = LINEAR_KEY_HEADS.of_gguf(gguf)?;
        let value_heads = LINEAR_VALUE_HEADS.of_gguf(gguf)?;
        Some(Self {
            skipped: 0,
            outer: 1,
            first: key_heads,
            second: divide(value_heads, key_heads)?,
            inner: divide(rows, value_heads)? * columns,
        })
    }

    fn undo(self, values: View) -> View {
        let Self {
            skipped,
            outer,
            first,
            second,
            inner,
        } = self;
        let shape = [outer, first, second, inner];
        let strides = [first * second * inner, inner, first * inner, 1];
        let restored = view::strided(values.clone(), skipped, &shape, &strides);
        if skipped == 0 {
            return restored;
        }
        let count = outer * first * second * inner;
        let unmoved = Shaped {
            values: view::sliced(values, &[skipped + count], 0, 0..skipped),
            shape: &[skipped],
        };
        let dtype = restored.dtype().clone();
        let moved = Shaped {
            values: restored,
            shape: &[count],
        };
        view::concatenated(vec![unmoved, moved], 0, dtype)
    }
}

/// The size of each of some equal parts, if there can be such, and they are not empty.
fn divide(total: u64, parts: u64) -> Option<u64> {
    let divides = total > 0 && total.is_multiple_of(parts);
    divides.then(|| total / parts)
}
