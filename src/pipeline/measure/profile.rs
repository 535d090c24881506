//! Boils the spread of a pair's differences down to the pictures of the HTML report.

use super::job::{Job, PairSums};
use crate::kernel::Spread;
use crate::result::{Extent, Profile};

/// The bias of an `f32`'s exponent, by which the counts are indexed.
const EXPONENT_BIAS: i32 = 127;
/// How many exponents finite differences can have. The last one is that of infinity.
const FINITE_EXPONENTS: usize = 255;
/// The most bars on each side of the histogram.
const MAX_OCTAVES: usize = 20;

/// `None` unless pictures were asked for and something changed.
pub(super) fn profile(job: &Job, sums: &PairSums) -> Option<Box<Profile>> {
    let grid = job.baseline()?.grid.as_deref()?;
    let spread = sums.spread.as_ref()?;
    let changed = sums.moments.difference.changed;
    if changed == 0 {
        return None;
    }

    let mut rose = spread.rose[..FINITE_EXPONENTS].to_vec();
    let mut fell = spread.fell[..FINITE_EXPONENTS].to_vec();
    // Equal values are counted with the subnormal differences, most as +0 and some as −0.
    let equal = equal_values(spread, changed);
    let equal_in_rose = rose[0].min(equal);
    rose[0] -= equal_in_rose;
    fell[0] = fell[0].saturating_sub(equal - equal_in_rose);

    // The histogram starts one octave below the smallest difference, if there is room.
    let is_used = |exponent: &usize| rose[*exponent] + fell[*exponent] > 0;
    let smallest = (0..FINITE_EXPONENTS).find(is_used).unwrap_or(0);
    let last = (0..FINITE_EXPONENTS).rfind(is_used).unwrap_or(0);
    let first = smallest
        .saturating_sub(1)
        .max((last + 1).saturating_sub(MAX_OCTAVES));
    let bars = |counts: &[u64]| {
        let mut bars = counts[first..=last].to_vec();
        bars[0] = counts[..=first].iter().sum();
        bars
    };

    Some(Box::new(Profile {
        exponent: first as i32 - EXPONENT_BIAS,
        fell: bars(&fell),
        rose: bars(&rose),
        extent: Extent {
            rows: grid.rows,
            columns: grid.columns,
            cell_rows: grid.cell_rows,
            cell_columns: grid.cell_columns,
        },
        cells: shades(&spread.cells),
    }))
}

/// How many of the values that were counted did not change. Chunks whose bytes are equal are not
/// counted at all, so this is not the number in the tensor.
fn equal_values(spread: &Spread, changed: u64) -> u64 {
    let counted: u64 = spread.rose.iter().chain(&spread.fell).sum();
    counted.saturating_sub(changed)
}

/// The characters of [`Profile::cells`].
fn shades(cells: &[f32]) -> String {
    let finite_cells = cells.iter().copied().filter(|cell| cell.is_finite());
    let peak = finite_cells.fold(0.0, f32::max);
    let shade = |&distance: &f32| match distance {
        0.0 => '.',
        f32::INFINITY => '!',
        _ => {
            let steps = distance / peak * f32::from(b'Z' - b'A');
            char::from(b'A' + steps.round() as u8)
        }
    };
    cells.iter().map(shade).collect()
}
