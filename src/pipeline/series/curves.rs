//! The drift of groups of tensors, step by step.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::names::natural;
use crate::pipeline::measure::Squares;
use crate::result::{Curve, Diff, TensorDiff};

/// The checkpoint that a step is compared with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reference {
    First,
    Previous,
}

/// A curve for each group of tensors.
pub(super) struct Curves {
    /// The group that a tensor's name puts it in, if any.
    group_of: fn(&str) -> Option<String>,
    steps: usize,
    by_name: BTreeMap<String, Curve>,
}

impl Curves {
    pub fn new(steps: usize, group_of: fn(&str) -> Option<String>) -> Self {
        Self {
            group_of,
            steps,
            by_name: BTreeMap::new(),
        }
    }

    /// Records each group's drift in the comparison of `step` with `reference`.
    pub fn record(&mut self, step: usize, reference: Reference, diff: &Diff) {
        let mut groups = HashMap::<String, Pooled>::default();
        for tensor in &diff.tensors {
            if tensor.counts_as_drift()
                && let Some(group) = (self.group_of)(&tensor.name)
            {
                groups.entry(group).or_default().add(tensor);
            }
        }
        for (name, pooled) in groups {
            let curve = self.by_name.entry(name).or_insert_with_key(|name| Curve {
                name: name.clone(),
                from_first: vec![None; self.steps],
                from_previous: vec![None; self.steps],
            });
            let drifts = match reference {
                Reference::First => &mut curve.from_first,
                Reference::Previous => &mut curve.from_previous,
            };
            drifts[step] = pooled.squares.rel_l2(pooled.largest_distance);
        }
    }

    /// The name of the curve that moved most in one step.
    pub fn top(&self, step: usize) -> Option<String> {
        let drift = |curve: &Curve| curve.from_previous[step].unwrap_or(0.0);
        let moving = self.by_name.values().filter(|curve| drift(curve) > 0.0);
        let top = moving.max_by(|first, second| drift(first).total_cmp(&drift(second)))?;
        Some(top.name.clone())
    }

    pub fn finish(self) -> Vec<Curve> {
        let mut curves: Vec<Curve> = self.by_name.into_values().collect();
        curves.sort_by(|first, second| natural(&first.name, &second.name));
        curves
    }
}

/// The sums of a group's tensors, taken back out of their figures.
#[derive(Default)]
struct Pooled {
    squares: Squares,
    largest_distance: f64,
}

impl Pooled {
    fn add(&mut self, tensor: &TensorDiff) {
        let stats = tensor.before.as_ref().and_then(|side| side.stats.as_ref());
        let norm = stats.and_then(|stats| stats.l2).unwrap_or(f64::NAN);
        // A group with a new NaN has no drift to speak of.
        let distance = match l2_distance(tensor) {
            Some(distance) if !tensor.nonfinite_moved() => distance,
            _ => f64::INFINITY,
        };
        self.squares.add(Squares {
            distances: distance * distance,
            before: norm * norm,
        });
        self.largest_distance = self.largest_distance.max(distance);
    }
}

/// ‖after − before‖, measured or estimated.
fn l2_distance(tensor: &TensorDiff) -> Option<f64> {
    match &tensor.delta {
        Some(delta) => Some(delta.rmse? * (delta.compared as f64).sqrt()),
        None => tensor.estimate.as_ref()?.l2,
    }
}
