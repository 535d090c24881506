//! `low-rank`: the update has a small rank, and the rest is the size of rounding noise.
//!
//! A small sample rules out an ordinary fine-tune. What survives gets a randomized sketch: one
//! pass finds the directions of the update, and a second measures them and what they leave.

mod noise;
mod sketch;
mod update;

use std::sync::Mutex;

use serde_json::json;

use super::changed_pair::{ChangedPair, Detection};
use crate::error::Result;
use crate::result::Finding;
use sketch::{OVERSAMPLING, Spectrum};
use update::Update;

/// The highest rank that is looked for.
const MAX_RANK: usize = 256;
/// Most adapters have at most one of these ranks, and a narrow sketch is several times cheaper.
const COMMON_RANKS: [usize; 4] = [16, 32, 64, 128];
/// A rank is low if the matrix has this many times as many rows, and as many columns, that changed.
const MIN_SIDE_PER_RANK: usize = 4;
/// An even shift has rank 1 too. It is known by a mean that moved by nearly the RMS distance.
const EVEN_SHIFT_SHARE: f64 = 0.99;

/// The sketch holds up to four matrices of this many `f64`: 224 MiB in all.
const MAX_SKETCH_ELEMENTS: usize = 7 << 20;
/// Larger sketches than this take turns, whatever the number of threads.
const MAX_SKETCH_ELEMENTS_IN_PARALLEL: usize = MAX_SKETCH_ELEMENTS / 8;
/// A narrow sketch counts as this wide, for the bands of the update that are held beside it.
const MIN_COUNTED_WIDTH: usize = 32;

/// A singular value counts towards the rank if it is this many times the most that noise gives.
const SIGNAL_MARGIN: f64 = 1.1;
/// What the rank leaves may be this many times the expected rounding noise, as sums of squares.
const NOISE_MARGIN: f64 = 1.2;
/// The least ratio of the last singular value of the update to the first of the noise.
const MIN_SPECTRAL_GAP: f64 = 3.0;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    static LARGE_SKETCH: Mutex<()> = Mutex::new(());

    let Some(mut update) = Update::of(pair) else {
        return Ok(Detection::RuledOut);
    };
    if pair.delta.mean_shift_exceeds(EVEN_SHIFT_SHARE) {
        return Ok(Detection::RuledOut);
    }
    for max_rank in ranks_to_try(&update)? {
        let width = max_rank + OVERSAMPLING;
        let is_too_large =
            |update: &Update| update.columns * width.max(MIN_COUNTED_WIDTH) > MAX_SKETCH_ELEMENTS;
        if is_too_large(&update) && update.rows < update.columns {
            update = update.transposed();
        }
        if is_too_large(&update) {
            return Ok(Detection::TooLarge { check: "low-rank" });
        }
        let is_large = update.columns * width > MAX_SKETCH_ELEMENTS_IN_PARALLEL;
        let _turn = is_large.then(|| LARGE_SKETCH.lock());

        if let Some(spectrum) = Spectrum::of(&update, width)?
            && let Some(rank) = clear_rank(&spectrum, max_rank)
        {
            let cause = match rank {
                1 => "one direction that was edited or projected out",
                _ => "a merged LoRA, or a few steps of plain SGD",
            };
            let message = format!(
                "the update has rank {rank}, and the rest is rounding noise; likely {cause}"
            );
            return Ok(Detection::Found(Finding::new(
                "low-rank",
                message,
                json!({"rank": rank}),
            )));
        }
    }
    Ok(Detection::RuledOut)
}

/// The bounds on the rank that are worth a sketch, the cheapest first.
fn ranks_to_try(update: &Update) -> Result<Vec<usize>> {
    let shorter_side = update.rows.min(update.columns);
    let max_rank = MAX_RANK.min(shorter_side / MIN_SIDE_PER_RANK);
    if max_rank == 0 || rank_is_above(update, max_rank)? {
        return Ok(Vec::new());
    }
    for common_rank in COMMON_RANKS {
        if common_rank < max_rank && !rank_is_above(update, common_rank)? {
            return Ok(vec![common_rank, max_rank]);
        }
    }
    Ok(vec![max_rank])
}

/// Whether a sample proves that the update's rank is above `rank`.
///
/// If it were not, some mix of any `rank + 1` columns would be noise alone. No mix is, if their
/// Gram matrix stays positive definite with the noise taken off its diagonal.
fn rank_is_above(update: &Update, rank: usize) -> Result<bool> {
    /// A sample that is much taller than it is wide has well separated columns.
    const ROWS_PER_RANK: usize = 3;
    const MIN_ROWS: usize = 64;
    /// The Gram matrix's own rounding, as a share of its largest entry.
    const GRAM_ROUNDING: f64 = 1e-12;

    let rows = (ROWS_PER_RANK * rank).max(MIN_ROWS).min(update.rows);
    let sample = update.sample(rows, rank + 1)?;
    let mut gram = &sample.transposed * sample.transposed.transpose();
    // Twice the expected noise, so that chance does not take noise past it.
    let floor = 2.0 * sample.noise.worst_column() + GRAM_ROUNDING * gram.amax();
    gram.set_diagonal(&gram.diagonal().add_scalar(-floor));
    Ok(gram.cholesky().is_some())
}

/// The update's rank, if it is at most `max_rank`, stands clear of the noise, and explains all but that.
fn clear_rank(spectrum: &Spectrum, max_rank: usize) -> Option<usize> {
    let Spectrum {
        singular_values,
        residual,
        noise,
    } = spectrum;
    let noise_edge = noise.largest_singular_value();
    let rank = singular_values
        .iter()
        .take_while(|&&value| value > SIGNAL_MARGIN * noise_edge)
        .count();

    // A few changed rows have a low rank for no interesting reason.
    let changed_side = noise.changed_rows.min(noise.changed_columns());
    if rank == 0 || rank > max_rank.min(changed_side / MIN_SIDE_PER_RANK) {
        return None;
    }

    let below_rank: f64 = singular_values[rank..]
        .iter()
        .map(|value| value * value)
        .sum();
    let leaves_only_noise = residual + below_rank <= NOISE_MARGIN * noise.total;

    // A mild fine-tune's spectrum also sinks below the noise, but gradually. An adapter's drops.
    let first_of_noise = match singular_values.get(rank) {
        Some(next) => next.max(noise_edge / 2.0),
        None => noise_edge,
    };
    let drops = singular_values[rank - 1] > MIN_SPECTRAL_GAP * first_of_noise;

    (leaves_only_noise && drops).then_some(rank)
}
