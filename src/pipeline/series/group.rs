//! A family or a layer in one comparison: its tensors' sums, taken back out of their figures.

use crate::pipeline::measure::Squares;
use crate::result::{Side, TensorDiff};

#[derive(Default)]
pub(super) struct Group {
    squares: Squares,
    largest_distance: f64,
    elements: u64,
    /// Whether any of its tensors has two axes or more.
    pub has_matrix: bool,
    /// Whether NaN or infinity is new, moved or gone.
    pub nonfinite_moved: bool,
}

impl Group {
    pub fn add(&mut self, tensor: &TensorDiff) {
        let Some(before) = &tensor.before else {
            return;
        };
        let norm = before.stats.as_ref().and_then(|stats| stats.l2);
        let norm = norm.unwrap_or(f64::NAN);
        // A group with a new NaN has no drift to speak of, nor has one that stays all NaN.
        let distance = match l2_distance(tensor) {
            Some(distance) if !tensor.nonfinite_moved() && !is_all_nan(before) => distance,
            _ => f64::INFINITY,
        };
        self.squares.add(Squares {
            distances: distance * distance,
            before: norm * norm,
        });
        self.largest_distance = self.largest_distance.max(distance);
        self.elements += before.elements();
        self.has_matrix |= before.shape.len() >= 2;
        self.nonfinite_moved |= tensor.nonfinite_moved();
    }

    pub fn rel_l2(&self) -> Option<f64> {
        self.squares.rel_l2(self.largest_distance)
    }

    /// The relative L2 distance that it would have if BEFORE's RMS were at least `rms`.
    pub fn rel_l2_at(&self, rms: f64) -> Option<f64> {
        let least_before = rms * rms * self.elements as f64;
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

fn is_all_nan(side: &Side) -> bool {
    let nan = side.stats.as_ref().map_or(0, |stats| stats.nan);
    nan > 0 && nan == side.elements()
}
