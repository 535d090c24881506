//! The drift of groups of tensors, step by step.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::group::Group;
use crate::names::natural;
use crate::result::{Curve, Diff};

/// Vectors count as near zero below this share of a typical matrix's RMS. Biases that started at
/// zero are still there early in a run, and a norm's weights are far above.
const NEAR_ZERO_SHARE: f64 = 0.25;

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

    /// Records each group's drift in the comparison of `step` with `reference`. A group with one of the
    /// `diverged` tensors has none.
    pub fn record(
        &mut self,
        step: usize,
        reference: Reference,
        diff: &Diff,
        diverged: &HashSet<String>,
    ) {
        let mut groups = self.groups(diff);
        for name in diverged.iter().filter_map(|name| (self.group_of)(name)) {
            if let Some(group) = groups.get_mut(&name) {
                group.is_nonfinite = true;
            }
        }
        let typical_rms = typical_rms(&groups);
        for (name, group) in groups {
            let curve = self.by_name.entry(name).or_insert_with_key(|name| Curve {
                name: name.clone(),
                from_first: vec![None; self.steps],
                from_previous: vec![None; self.steps],
                starts_near_zero: is_near_zero(&group, typical_rms),
            });
            let drifts = match reference {
                Reference::First => &mut curve.from_first,
                Reference::Previous => &mut curve.from_previous,
            };
            drifts[step] = group.rel_l2();
        }
    }

    /// The name of the group that moved most in a comparison that has been recorded.
    pub fn top(&self, diff: &Diff) -> Option<String> {
        let groups = self.groups(diff);
        let typical_rms = typical_rms(&groups);
        let mut top = None;
        let mut top_drift = 0.0;
        for (name, group) in groups {
            let drift = drift_for_ranking(&group, &self.by_name[&name], typical_rms);
            if drift > 0.0 && drift >= top_drift {
                top_drift = drift;
                top = Some(name);
            }
        }
        top
    }

    fn groups(&self, diff: &Diff) -> BTreeMap<String, Group> {
        let mut groups = BTreeMap::<String, Group>::new();
        for tensor in &diff.tensors {
            if tensor.counts_as_drift()
                && let Some(name) = (self.group_of)(&tensor.name)
            {
                groups.entry(name).or_default().add(tensor);
            }
        }
        groups
    }

    pub fn finish(self) -> Vec<Curve> {
        let mut curves: Vec<Curve> = self.by_name.into_values().collect();
        curves.sort_by(|first, second| natural(&first.name, &second.name));
        curves
    }
}

/// The median among the groups of matrices that are not all zeros, or 0 if there are none.
fn typical_rms(groups: &BTreeMap<String, Group>) -> f64 {
    let mut sizes: Vec<f64> = groups
        .values()
        .filter(|group| group.has_matrix)
        .map(Group::rms)
        .filter(|rms| rms.is_normal())
        .collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}

fn is_near_zero(group: &Group, typical_rms: f64) -> bool {
    let is_small_vector = !group.has_matrix && group.rms() < NEAR_ZERO_SHARE * typical_rms;
    group.rms() == 0.0 || is_small_vector
}

/// Whatever grows from zero moves by much of its own size at every step, and would hide a spike in
/// the weights. So it is measured against the size of those.
fn drift_for_ranking(group: &Group, curve: &Curve, typical_rms: f64) -> f64 {
    if group.got_nonfinite {
        return f64::INFINITY;
    }
    let floor = if curve.starts_near_zero {
        typical_rms
    } else {
        0.0
    };
    group.rel_l2_with_floor(floor).unwrap_or(0.0)
}
