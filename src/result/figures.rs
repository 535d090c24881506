//! The figures of a report, finished from the kernel's sums.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kernel::{Moments, PairMoments};

/// Below this size an `f64`'s square has lost digits or vanished, so its figures are left out.
const SMALLEST_SQUARABLE: f64 = 1e-140;

/// One tensor's values. A complex tensor's are its magnitudes.
///
/// The five statistics are over the finite elements. They are `None` if there are none, or if
/// `F64` values are so large or small that their squares leave the range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stats {
    /// The mean.
    pub mean: Option<f64>,
    /// The standard deviation, dividing by n.
    pub std: Option<f64>,
    /// The least value.
    pub min: Option<f64>,
    /// The greatest value.
    pub max: Option<f64>,
    /// The Euclidean norm.
    pub l2: Option<f64>,
    /// How many elements are NaN.
    pub nan: u64,
    /// How many are infinite.
    pub inf: u64,
    /// How many are zero.
    pub zeros: u64,
}

/// How a pair of tensors differs.
///
/// Distances are of after − before, over the positions that are finite on both sides. A figure is
/// `None` where it is undefined or out of `f64`'s range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Delta {
    /// How many positions were compared.
    pub compared: u64,
    /// How many of them differ. NaN equals NaN, and −0 equals 0.
    pub changed: u64,
    /// How many of those have NaN or infinity on either side.
    pub nonfinite_changed: u64,
    /// How many NaN or infinite values lie in the part that a resized tensor gained.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub nonfinite_added: u64,
    /// The largest distance.
    pub max_abs: Option<f64>,
    /// The first position, in row-major order, with that distance, unless it is 0.
    pub max_abs_index: Option<Vec<u64>>,
    /// The mean distance.
    pub mean_abs: Option<f64>,
    /// The root of the mean squared distance.
    pub rmse: Option<f64>,
    /// ‖after − before‖ / ‖before‖; 0 if nothing differs.
    pub rel_l2: Option<f64>,
    /// The cosine of the angle between the two.
    pub cosine: Option<f64>,
    /// After's mean minus before's.
    pub mean: Option<f64>,
    /// After's standard deviation minus before's.
    pub std: Option<f64>,
    /// After's least value minus before's.
    pub min: Option<f64>,
    /// After's greatest value minus before's.
    pub max: Option<f64>,
    /// With `atol` or `rtol`: how many positions break them.
    pub outside: Option<u64>,
    /// The first of those.
    pub first_outside: Option<Box<Outlier>>,
    /// With an adapter: how much of its update AFTER holds. 1 is merged, 0 skipped, 2 merged twice.
    pub applied: Option<f64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One element outside the tolerance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outlier {
    /// Its position.
    pub index: Vec<u64>,
    /// Its value before.
    pub before: f64,
    /// Its value after.
    pub after: f64,
}

/// `None` for NaN and infinity, which JSON cannot hold; and 0 for −0.
pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value + 0.0)
}

/// The root of a sum of squares of values, the largest of which has size `largest`.
fn root(squares: f64, largest: f64) -> Option<f64> {
    finite(squares.sqrt()).filter(|_| largest == 0.0 || largest >= SMALLEST_SQUARABLE)
}

/// A norm that can be divided by.
fn divisor(squares: f64) -> Option<f64> {
    finite(squares.sqrt()).filter(|&norm| norm >= SMALLEST_SQUARABLE)
}

/// The relative distance, from the sums of squared distances and of before's squares.
pub(crate) fn rel_l2(distances: f64, before: f64, max_abs: f64) -> Option<f64> {
    if max_abs == 0.0 {
        Some(0.0)
    } else {
        finite(root(distances, max_abs)? / divisor(before)?)
    }
}

/// The index in `shape` of a row-major position.
pub(crate) fn unravel(mut position: u64, shape: &[u64]) -> Vec<u64> {
    let mut index = shape.to_vec();
    for len in index.iter_mut().rev() {
        (*len, position) = (position % *len, position / *len);
    }
    index
}

impl Stats {
    pub(crate) fn new(moments: &Moments) -> Self {
        let Moments {
            finite: count,
            min,
            max,
            nan,
            inf,
            zeros,
            ..
        } = *moments;
        let any = |value: Option<f64>| value.filter(|_| count > 0);
        Self {
            mean: any(finite(moments.pivot + moments.offset)),
            std: any(root(moments.deviations.max(0.0) / count as f64, max - min))
                .filter(|_| !moments.deviations.is_nan()),
            min: finite(min),
            max: finite(max),
            l2: any(root(moments.squares, min.abs().max(max.abs()))),
            nan,
            inf,
            zeros,
        }
    }

    pub(crate) fn nonfinite(&self) -> u64 {
        self.nan + self.inf
    }

    /// Whether the finite elements, if there are any, are all one value.
    pub(crate) fn is_constant(&self) -> bool {
        self.min == self.max
    }

    /// The exact statistics, which any two orderings of the same values share.
    pub(crate) fn signature(&self) -> [u64; 5] {
        let bits = |value: Option<f64>| value.map_or(u64::MAX, f64::to_bits);
        [
            bits(self.min),
            bits(self.max),
            self.zeros,
            self.nan,
            self.inf,
        ]
    }
}

impl Delta {
    pub(crate) fn new(moments: &PairMoments, shape: &[u64], with_tolerance: bool) -> Self {
        let (difference, before, after) = (
            &moments.difference,
            Stats::new(&moments.before),
            Stats::new(&moments.after),
        );
        let moved =
            |statistic: fn(&Stats) -> Option<f64>| finite(statistic(&after)? - statistic(&before)?);
        let count = difference.finite.max(1) as f64;
        let cosine = || {
            let cosine = finite(
                difference.products
                    / divisor(difference.before_squares)?
                    / divisor(difference.after_squares)?,
            )?;
            Some(if difference.max_abs == 0.0 {
                1.0
            } else {
                cosine.clamp(-1.0, 1.0)
            })
        };
        Self {
            compared: shape.iter().product(),
            changed: difference.changed,
            nonfinite_changed: difference.nonfinite_changed,
            nonfinite_added: 0,
            max_abs: finite(difference.max_abs),
            max_abs_index: (difference.max_abs > 0.0)
                .then(|| unravel(difference.max_abs_at, shape)),
            mean_abs: finite(difference.distances / count),
            rmse: root(difference.squares / count, difference.max_abs),
            rel_l2: rel_l2(
                difference.squares,
                difference.before_squares,
                difference.max_abs,
            ),
            cosine: cosine(),
            // From the parts, which keep the digits that a 64-bit integer's mean would lose.
            mean: moved(|stats| stats.mean).and_then(|_| {
                finite(
                    (moments.after.pivot - moments.before.pivot)
                        + (moments.after.offset - moments.before.offset),
                )
            }),
            std: moved(|stats| stats.std),
            min: moved(|stats| stats.min),
            max: moved(|stats| stats.max),
            outside: with_tolerance.then_some(difference.outside),
            first_outside: difference.first_outside.map(|it| {
                Box::new(Outlier {
                    index: unravel(it.position, shape),
                    before: it.before,
                    after: it.after,
                })
            }),
            applied: None,
        }
    }

    /// The changed positions that are finite on both sides.
    pub(crate) fn finite_changed(&self) -> u64 {
        self.changed.saturating_sub(self.nonfinite_changed)
    }
}

/// How large a pair's differences are and where they lie, small enough to keep for every tensor.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Profile {
    /// The binary exponent of the first bin. Smaller differences are counted in it too.
    pub exponent: i32,
    /// How many values fell, and how many rose, by an amount in each octave.
    pub fell: Vec<u64>,
    pub rose: Vec<u64>,
    /// Rows and columns of elements in the map, and in each of its cells.
    pub extent: [u64; 4],
    /// A character for each cell: `.` for no change, `!` for a non-finite one, and `A` to `Z` for its
    /// largest distance as a share of the tensor's.
    pub cells: String,
}

impl Profile {
    pub fn new(grid: crate::kernel::Grid, bins: &[u64], cells: &[f32], unchanged: u64) -> Self {
        const OCTAVES: usize = 20;
        let (mut rose, mut fell) = (bins[..255].to_vec(), bins[256..511].to_vec());
        // Equal values are counted with the subnormal differences, most as +0 and some as −0.
        let from_rose = rose[0].min(unchanged);
        (rose[0], fell[0]) = (
            rose[0] - from_rose,
            fell[0].saturating_sub(unchanged - from_rose),
        );
        let used = |bin: &usize| rose[*bin] + fell[*bin] > 0;
        let last = (0..255).rfind(used).unwrap_or(0);
        let first = (0..255)
            .find(used)
            .unwrap_or(0)
            .saturating_sub(1)
            .max((last + 1).saturating_sub(OCTAVES));
        let trimmed =
            |bins: &[u64]| [&[bins[..=first].iter().sum()], &bins[first + 1..=last]].concat();
        let peak = cells
            .iter()
            .copied()
            .filter(|cell| cell.is_finite())
            .fold(0.0, f32::max);
        let shade = |&cell: &f32| match cell {
            0.0 => '.',
            f32::INFINITY => '!',
            _ => char::from(b'A' + (cell / peak * 25.0).round() as u8),
        };
        Self {
            exponent: first as i32 - 127,
            fell: trimmed(&fell),
            rose: trimmed(&rose),
            extent: [grid.rows, grid.columns, grid.cell_rows, grid.cell_columns],
            cells: cells.iter().map(shade).collect(),
        }
    }
}
