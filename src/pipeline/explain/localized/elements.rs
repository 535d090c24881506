//! A few elements hold nearly all of the change, and stand far above the rest.

use half::{bf16, f16};
use serde_json::json;

use super::ID;
use crate::catalog::Dtype;
use crate::error::Result;
use crate::pipeline::explain::changed_pair::{Change, ChangedPair};
use crate::pipeline::measure::unravel;
use crate::result::Finding;
use crate::text::plural;

/// At most this many elements, and one in this many, hold over this share of ‖Δ‖².
const MAX_ELEMENTS: usize = 100;
const VALUES_PER_ELEMENT: u64 = 32;
const MIN_SHARE: f64 = 0.9;
/// Each moved this many times as far as any other. The outlier channels of a trained norm lead
/// the rest by a few times, and trail off.
const MIN_LEAD: f64 = 30.0;
/// An update that rounding swallows still moves many small values of a matrix this large, so one flipped bit is no part of it.
const MIN_ELEMENTS_FOR_ANY_BIT: u64 = 4096;

pub(super) fn find(pair: &ChangedPair) -> Result<Option<Finding>> {
    let delta = pair.delta;
    let (Some(rmse), Some(max_abs), Some(format)) =
        (delta.rmse, delta.max_abs, pair.coarser_format())
    else {
        return Ok(None);
    };
    let max_count = MAX_ELEMENTS.min((delta.compared / VALUES_PER_ELEMENT) as usize);
    // The RMS distance is over the finite positions.
    let finite = delta.compared.saturating_sub(pair.after.nonfinite());
    let min_squares = MIN_SHARE * rmse * rmse * finite as f64;
    let most_that_few_can_hold = max_count as f64 * max_abs * max_abs;
    // The first gradients to reach a tensor of zeros may well be sparse.
    if most_that_few_can_hold <= min_squares || pair.before.is_all_zeros() {
        return Ok(None);
    }

    let largest = largest_changes(pair, max_count + 1)?;
    let Some(outliers) = outliers(&largest, max_count, min_squares) else {
        return Ok(None);
    };
    let are_flips = outliers.iter().all(|change| is_bit_flip(pair, change));
    let is_large_matrix = pair.views.shape.len() > 1 && delta.compared >= MIN_ELEMENTS_FOR_ANY_BIT;
    let is_lone_flip = are_flips && delta.changed == 1 && is_large_matrix;
    let is_telling = is_lone_flip || pair.exceeds_rounding(outliers[0], format);
    if !is_telling || fill_their_rows(pair, outliers) {
        return Ok(None);
    }
    Ok(Some(finding(pair, outliers, are_flips)))
}

fn finding(pair: &ChangedPair, outliers: &[Change], are_flips: bool) -> Finding {
    let index = |change: &Change| unravel(change.position, &pair.views.shape);
    let indices: Vec<Vec<u64>> = outliers.iter().map(index).collect();
    let count = outliers.len() as u64;
    let elements = plural(count, "element");
    let fact = if count == pair.delta.changed {
        format!("only {elements} changed")
    } else {
        format!("over {}% of the change is in {elements}", MIN_SHARE * 100.0)
    };
    let which = if count == 1 { "at" } else { "the largest at" };
    let cause = if are_flips {
        ", by one bit; likely a fault in memory or on a disk"
    } else {
        ""
    };
    let message = format!("{fact}, {which} {:?}{cause}", indices[0]);
    let detail = json!({"kind": "elements", "indices": indices, "count": count});
    Finding::new(ID, message, detail)
}

/// The `count` largest changes, the largest first.
fn largest_changes(pair: &ChangedPair, count: usize) -> Result<Vec<Change>> {
    let mut largest = Vec::<Change>::new();
    pair.all(|values| {
        for change in values.changes() {
            let distance = change.distance();
            if largest.len() == count && largest[count - 1].distance() >= distance {
                continue;
            }
            let place = largest.partition_point(|other| other.distance() >= distance);
            largest.insert(place, change);
            largest.truncate(count);
        }
        true
    })?;
    Ok(largest)
}

/// All changes if they are few. Otherwise the fewest that hold `min_squares` and lead the rest.
fn outliers(largest: &[Change], max_count: usize, min_squares: f64) -> Option<&[Change]> {
    if (1..=max_count).contains(&largest.len()) {
        return Some(largest);
    }
    let mut squares = 0.0;
    for (index, neighbours) in largest.windows(2).enumerate() {
        let distance = neighbours[0].distance();
        squares += distance * distance;
        if squares > min_squares && distance >= MIN_LEAD * neighbours[1].distance() {
            return Some(&largest[..=index]);
        }
    }
    None
}

/// Whether they are most of the rows that they lie in, which is for `rows-changed` to say.
fn fill_their_rows(pair: &ChangedPair, outliers: &[Change]) -> bool {
    let columns = pair.columns();
    let mut rows: Vec<u64> = outliers
        .iter()
        .map(|change| change.position / columns)
        .collect();
    rows.sort_unstable();
    rows.dedup();
    columns > 1 && outliers.len() as u64 * 2 > rows.len() as u64 * columns
}

fn is_bit_flip(pair: &ChangedPair, change: &Change) -> bool {
    let bits: fn(f64) -> u64 = match pair.after.dtype {
        Dtype::F64 => f64::to_bits,
        Dtype::F32 => |value| (value as f32).to_bits().into(),
        Dtype::BF16 => |value| bf16::from_f64(value).to_bits().into(),
        Dtype::F16 => |value| f16::from_f64(value).to_bits().into(),
        _ => return false,
    };
    !pair.diff.is_retyped() && (bits(change.before) ^ bits(change.after)).is_power_of_two()
}
