//! A family or a layer in one comparison: its tensors' sums, taken back out of their figures.

use super::nonfinite::has_more_nonfinite;
use crate::pipeline::measure::Squares;
use crate::result::TensorDiff;

#[derive(Default)]
pub(super) struct Group {
    squares: Squares,
    largest_distance: f64,
    elements: u64,
    /// Whether any of its tensors has two axes or more.
    pub has_matrix: bool,
    /// Whether NaN or infinity keeps it from having a drift.
    pub is_nonfinite: bool,
    /// Whether it has more of those in AFTER than in BEFORE.
    pub got_nonfinite: bool,
}

impl Group {
    pub fn add(&mut self, tensor: &TensorDiff) {
        let Some(before) = &tensor.before else {
            return;
        };
        self.elements += before.elements();
        self.has_matrix |= before.shape.len() >= 2;
        self.is_nonfinite |= tensor.nonfinite_moved();
        self.got_nonfinite |= has_more_nonfinite(tensor);

        // A figure that is unknown makes its sum so, and then there is no drift.
        let norm = before.stats.as_ref().and_then(|stats| stats.l2);
        let norm = norm.unwrap_or(f64::NAN);
        let distance = l2_distance(tensor).unwrap_or(f64::INFINITY);
        self.squares.add(Squares {
            distances: distance * distance,
            before: norm * norm,
        });
        self.largest_distance = self.largest_distance.max(distance);
    }

    pub fn rel_l2(&self) -> Option<f64> {
        if self.is_nonfinite {
            return None;
        }
        self.squares.rel_l2(self.largest_distance)
    }

    /// The relative L2 distance of its finite values, if BEFORE's RMS were at least `floor`.
    pub fn rel_l2_with_floor(&self, floor: f64) -> Option<f64> {
        let least_before = floor * floor * self.elements as f64;
        let squares = Squares {
            before: self.squares.before.max(least_before),
            ..self.squares
        };
        squares.rel_l2(self.largest_distance)
    }

    /// The root mean square of BEFORE's values.
    pub fn rms(&self) -> f64 {
        (self.squares.before / self.elements as f64).sqrt()
    }
}

/// ‖after − before‖, measured or estimated.
fn l2_distance(tensor: &TensorDiff) -> Option<f64> {
    match &tensor.delta {
        Some(delta) => Some(delta.rmse? * (delta.compared as f64).sqrt()),
        None => tensor.estimate.as_ref()?.l2,
    }
}
