//! The largest singular values of an update, by a randomized range finder, in two passes.
//!
//! With U for the update and a random Ω, the columns of UᵀU·Ω span U's strongest directions. Their
//! orthonormal basis Q then gives U·Q, which has U's largest singular values.

use nalgebra::{DMatrix, SVD};

use super::noise::Noise;
use super::update::Update;
use crate::error::Result;

/// How many more directions are taken than the rank that is sought, so that none of its own is missed.
pub(super) const OVERSAMPLING: usize = 8;
/// Any fixed seed does: the same files always give the same finding.
const SEED: u64 = 0x5eed;
/// The SVD needs two or three sweeps for each value. It is given up after this many.
const MAX_SWEEPS_PER_VALUE: usize = 30;

pub(super) struct Spectrum {
    /// The largest first.
    pub singular_values: Vec<f64>,
    /// The sum of squares of what lies outside the sketched directions.
    pub residual: f64,
    pub noise: Noise,
}

impl Spectrum {
    /// Up to `width` singular values. `None` if they overflow, or do not converge.
    pub fn of(update: &Update, width: usize) -> Result<Option<Self>> {
        let width = width.min(update.columns).min(update.rows);
        let basis = strongest_directions(update, width)?;
        let basis_transposed = basis.transpose();

        // U·Q is kept as the triangular factor of its QR decomposition. Its Gram matrix would square
        // the range of the singular values, and lose an `F32` tensor's noise below `f64`'s precision.
        let mut triangle = DMatrix::zeros(0, width);
        let mut residual = 0.0;
        let noise = update.for_each_band(|mut band_transposed| {
            let projected_transposed = &basis_transposed * &band_transposed;
            // What the projection leaves: Uᵀ − Q·(U·Q)ᵀ.
            band_transposed.gemm(-1.0, &basis, &projected_transposed, 1.0);
            residual += band_transposed.norm_squared();
            triangle = stack(&triangle, &projected_transposed.transpose())
                .qr()
                .unpack_r();
        })?;
        Ok(singular_values(triangle).map(|singular_values| Self {
            singular_values,
            residual,
            noise,
        }))
    }
}

/// Q: `width` orthonormal columns.
fn strongest_directions(update: &Update, width: usize) -> Result<DMatrix<f64>> {
    let mut rng = fastrand::Rng::with_seed(SEED);
    let probe_transposed =
        DMatrix::from_fn(update.columns, width, |_, _| rng.f64() - 0.5).transpose();
    let mut sketch = DMatrix::zeros(update.columns, width);
    update.for_each_band(|band_transposed| {
        let probed = (&probe_transposed * &band_transposed).transpose();
        sketch.gemm(1.0, &band_transposed, &probed, 1.0);
    })?;
    drop(probe_transposed);
    Ok(sketch.qr().q())
}

/// The rows of `top`, and then those of `bottom`.
fn stack(top: &DMatrix<f64>, bottom: &DMatrix<f64>) -> DMatrix<f64> {
    let mut stacked = DMatrix::zeros(top.nrows() + bottom.nrows(), top.ncols());
    stacked.rows_mut(0, top.nrows()).copy_from(top);
    stacked
        .rows_mut(top.nrows(), bottom.nrows())
        .copy_from(bottom);
    stacked
}

fn singular_values(matrix: DMatrix<f64>) -> Option<Vec<f64>> {
    if !matrix.iter().all(|value| value.is_finite()) {
        return None;
    }
    let max_sweeps = MAX_SWEEPS_PER_VALUE * matrix.ncols();
    let wants_vectors = false;
    let svd = SVD::try_new_unordered(
        matrix,
        wants_vectors,
        wants_vectors,
        f64::EPSILON,
        max_sweeps,
    )?;
    let mut values = svd.singular_values.as_slice().to_vec();
    values.sort_by(|first, second| second.total_cmp(first));
    Some(values)
}
