//! `low-rank`: the update has a small rank, and the rest is the size of rounding noise.
//!
//! A small sample rules out an ordinary fine-tune. What survives gets a randomized sketch: one
//! pass finds the directions of the update, and a second measures them and what they leave.

mod update;

use std::sync::Mutex;

use faer::{Accum, Mat, MatRef, Par, Side};
use serde_json::json;

use super::pair::Pair;
use super::{Finding, Outcome};
use crate::error::Result;
use crate::view;
use update::Update;

const MAX_RANK: usize = 256;
/// Most adapters have at most this rank, and a narrow sketch is several times cheaper.
const COMMON_RANK: usize = 32;
/// The least ratio of the last singular value of the update to the first of the noise.
const GAP: f64 = 3.0;
const OVERSAMPLING: usize = 8;
/// The sketch holds up to four matrices of this many `f64`.
const MAX_SKETCH: usize = 7 << 20;

pub(super) fn detect(pair: &Pair) -> Result<Outcome> {
    static LARGE: Mutex<()> = Mutex::new(());
    let finite = |side: &crate::result::Side| side.nonfinite() == 0;
    let Some(format) = pair
        .rounding()
        .filter(|_| finite(pair.before) && finite(pair.after))
    else {
        return Ok(Outcome::No);
    };
    let (rows, columns) = pair.matrix();
    let (before, after) = (pair.views.before.clone(), pair.views.after.clone());
    let mut update = Update {
        before,
        after,
        rows: rows as usize,
        columns: columns as usize,
        format,
    };
    let most = MAX_RANK.min(update.rows.min(update.columns) / 4);
    // An even shift has rank 1 too.
    let even = pair
        .delta
        .mean
        .zip(pair.delta.rmse)
        .is_some_and(|(mean, rmse)| mean.abs() > 0.99 * rmse);
    if most == 0 || even || rank_is_above(&update, most)? {
        return Ok(Outcome::No);
    }
    let widths = if most <= COMMON_RANK || rank_is_above(&update, COMMON_RANK)? {
        vec![most]
    } else {
        vec![COMMON_RANK, most]
    };
    for most in widths {
        let width = most + OVERSAMPLING;
        if update.columns * width.max(32) > MAX_SKETCH && update.rows < update.columns {
            let turn = |values| view::transposed(values, &[rows, columns]);
            update = Update {
                before: turn(update.before),
                after: turn(update.after),
                rows: update.columns,
                columns: update.rows,
                format,
            };
        }
        if update.columns * width.max(32) > MAX_SKETCH {
            return Ok(Outcome::Skipped("low-rank"));
        }
        let _one_at_a_time = (update.columns * width > MAX_SKETCH / 8).then(|| LARGE.lock());
        if let Some(rank) = rank(&update, most)? {
            let message = format!(
                "the update has rank {rank}, and the rest is rounding noise; likely a merged LoRA"
            );
            return Ok(Outcome::Found(Finding::new(
                "low-rank",
                message,
                json!({"rank": rank}),
            )));
        }
    }
    Ok(Outcome::No)
}

fn multiply_into(out: &mut Mat<f64>, sign: f64, left: MatRef<f64>, right: MatRef<f64>) {
    faer::linalg::matmul::matmul(out, Accum::Add, left, right, sign, Par::Seq);
}

/// If the rank were at most `most`, some mix of any `most + 1` columns would be noise alone.
/// No mix is, if their Gram matrix stays positive definite with the noise taken off its diagonal.
fn rank_is_above(update: &Update, most: usize) -> Result<bool> {
    let (sample, noise) = update.sample(update.rows.min((3 * most).max(64)), most + 1)?;
    let mut gram = sample.transpose() * &sample;
    let floor = 2.0 * noise.worst_column() + 1e-12 * gram.norm_max();
    (0..=most).for_each(|column| gram[(column, column)] -= floor);
    Ok(gram.llt(Side::Lower).is_ok())
}

/// The update's rank, if it is at most `most` and explains all but the noise.
fn rank(update: &Update, most: usize) -> Result<Option<usize>> {
    let width = (most + OVERSAMPLING).min(update.columns).min(update.rows);
    let basis = {
        let mut rng = fastrand::Rng::with_seed(0x5eed);
        let probe = Mat::from_fn(update.columns, width, |_, _| rng.f64() - 0.5);
        let mut sketch = Mat::zeros(update.columns, width);
        update.bands(|band| {
            multiply_into(&mut sketch, 1.0, band.transpose(), (band * &probe).as_ref())
        })?;
        drop(probe);
        sketch.qr().compute_thin_Q()
    };
    // The projection is kept as its triangular factor. Its Gram matrix would square the range of
    // the singular values, and lose an `F32` tensor's noise below `f64`'s precision.
    let (mut triangle, mut rest) = (Mat::zeros(width, width), 0.0);
    let noise = update.bands(|band| {
        let (projected, mut left) = (band * &basis, band.transpose().to_owned());
        multiply_into(&mut left, -1.0, basis.as_ref(), projected.transpose());
        rest += left.squared_norm_l2();
        triangle = faer::concat![[triangle], [projected]]
            .qr()
            .thin_R()
            .to_owned();
    })?;
    let Ok(strengths) = triangle.singular_values() else {
        return Ok(None);
    };

    // No singular value of the noise alone is much above this.
    let edge = noise.worst_row.sqrt() + noise.worst_column().sqrt();
    let rank = strengths
        .iter()
        .take_while(|&&strength| strength > 1.1 * edge)
        .count();
    rest += strengths[rank..]
        .iter()
        .map(|strength| strength * strength)
        .sum::<f64>();
    // A few changed rows have a low rank for no interesting reason.
    let spread = noise.changed_rows.min(
        noise
            .changed_columns
            .iter()
            .filter(|&&changed| changed)
            .count(),
    );
    let holds = (1..=most.min(spread / 4)).contains(&rank) && rest <= 1.2 * noise.total;
    // A mild fine-tune's spectrum also sinks below the noise, but gradually. An adapter's drops.
    let holds = holds
        && strengths[rank - 1]
            > GAP
                * strengths
                    .get(rank)
                    .map_or(edge, |next| next.max(edge / 2.0));
    Ok(holds.then_some(rank))
}
