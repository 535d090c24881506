//! Checks `--axis` and `--groups` against a tensor's shape.

use super::ShowOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Cut;

/// Slices that take turns are all summed at once, by each thread. This many take 20 MiB, and are
/// twice the largest vocabularies.
const MAX_INTERLEAVED_SLICES: u64 = 1 << 19;

/// `None` for a scalar, unless the options ask for slices of it.
pub(super) fn cut(shape: &[u64], options: &ShowOptions) -> Result<Option<Cut>> {
    if shape.is_empty() && options.axis.is_none() && options.groups.is_none() {
        return Ok(None);
    }
    let axis = axis_of(shape, options.axis.unwrap_or(0))?;
    let len = shape[axis];
    let count = options.groups.map_or(len, u64::from);
    if !len.is_multiple_of(count) {
        return Err(Error::usage(
            format!("axis {axis} has {len} indices, which do not make {count} equal groups"),
            format!("give --groups a divisor of {len}"),
        ));
    }
    let cut = Cut::new(shape, axis, count);
    if !cut.is_contiguous && count > MAX_INTERLEAVED_SLICES {
        return Err(Error::new(
            ErrorKind::Limit,
            format!(
                "{count} slices are past the limit of {MAX_INTERLEAVED_SLICES} for any axis but the first"
            ),
            "gather them with --groups",
        ));
    }
    Ok(Some(cut))
}

fn axis_of(shape: &[u64], given: i64) -> Result<usize> {
    let rank = shape.len() as i64;
    if (-rank..rank).contains(&given) {
        return Ok(given.rem_euclid(rank) as usize);
    }
    let advice = match rank {
        0 => "drop --axis and --groups".to_owned(),
        _ => format!("give an axis from 0 to {}", rank - 1),
    };
    Err(Error::usage(
        format!("the shape {shape:?} has no axis {given}"),
        advice,
    ))
}
