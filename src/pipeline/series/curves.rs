//! The drift of groups of tensors, step by step.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::names::natural;
use crate::result::Curve;
use crate::result::{Diff, rel_l2};

/// The drift of each group that `key` sorts tensors into.
pub(super) fn pooled(diff: &Diff, key: fn(&str) -> Option<String>) -> HashMap<String, Option<f64>> {
    let mut sums = HashMap::<String, [f64; 3]>::default();
    for (tensor, delta) in diff
        .tensors
        .iter()
        .filter_map(|tensor| Some((tensor, tensor.drift()?)))
    {
        let Some([distances, before, most]) =
            key(&tensor.name).map(|key| sums.entry(key).or_default())
        else {
            continue;
        };
        let norm = tensor
            .before
            .as_ref()
            .and_then(|side| side.stats.as_ref()?.l2)
            .unwrap_or(f64::NAN);
        // A group with a new NaN has no drift to speak of.
        let rmse = delta
            .rmse
            .filter(|_| delta.nonfinite_changed == 0)
            .unwrap_or(f64::INFINITY);
        (*distances, *before, *most) = (
            *distances + rmse * rmse * delta.compared as f64,
            *before + norm * norm,
            most.max(rmse),
        );
    }
    sums.into_iter()
        .map(|(key, [distances, before, most])| (key, rel_l2(distances, before, most)))
        .collect()
}

#[derive(Default)]
pub(super) struct Curves(BTreeMap<String, [Vec<Option<f64>>; 2]>);

impl Curves {
    /// `which` is 0 for the distance from the first checkpoint, and 1 for that from the previous.
    pub fn set(
        &mut self,
        which: usize,
        step: usize,
        steps: usize,
        values: HashMap<String, Option<f64>>,
    ) {
        for (name, value) in values {
            self.0
                .entry(name)
                .or_insert_with(|| [vec![None; steps], vec![None; steps]])[which][step] = value;
        }
    }

    /// The curve that moved most in one step.
    pub fn top(&self, step: usize) -> Option<String> {
        let drifts = self.0.iter().filter_map(|(name, [_, from_previous])| {
            Some((name, from_previous[step].filter(|&drift| drift > 0.0)?))
        });
        drifts
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(name, _)| name.clone())
    }

    pub fn finish(self) -> Vec<Curve> {
        let mut curves: Vec<_> = self
            .0
            .into_iter()
            .map(|(name, [from_first, from_previous])| Curve {
                name,
                from_first,
                from_previous,
            })
            .collect();
        curves.sort_by(|a, b| natural(&a.name, &b.name));
        curves
    }
}
