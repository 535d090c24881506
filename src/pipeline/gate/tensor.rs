//! The rules, as they apply to one tensor.

use super::merge::{self, Unexplained};
use crate::policy::{Checks, Denial, Kind, Limit, Limits, MIN_REL_L2, Policy};
use crate::result::{Delta, RenamedBy, Side, Stats, Status, TensorDiff, Violation};

const BY_LOWER_BOUND: &str = "by the estimate's lower bound";
const BY_UPPER_BOUND: &str = "by the estimate's upper bound";

/// One tensor, and what it is judged by.
pub(super) struct TensorGate<'a> {
    pub tensor: &'a TensorDiff,
    pub checks: Checks,
    pub policy: &'a Policy,
    pub structure_only: bool,
    /// What shows that it traded places with another tensor, if it did.
    pub swap: Option<&'a String>,
}

impl TensorGate<'_> {
    /// Each kind of difference fails unless it is allowed. The values are then judged by the first
    /// of these that the policy gives:
    ///
    /// 1. `frozen`: they must be equal.
    /// 2. `allow changed`: anything passes, whatever the limits.
    /// 3. Limits: all must hold.
    /// 4. `expect-changed`: any change passes, unless an adapter has said which.
    /// 5. Nothing: they must be equal.
    pub fn add_violations(&self, violations: &mut Vec<Violation>) {
        for kind in self.differences() {
            if !self.checks.allows(kind) {
                violations.push(self.violation(kind.name()));
            }
        }

        if let Some(evidence) = self.swap
            && self.checks.allows(Kind::Renamed)
        {
            violations.push(Violation {
                detail: Some(evidence.clone()),
                ..self.violation("swapped")
            });
        }

        let finite_values_changed = self.finite_values_changed();
        if self.checks.expect_changed {
            violations.extend(self.too_little_change());
        }
        if self.checks.frozen {
            if self.tensor.status != Status::Unchanged || self.was_updated() {
                violations.push(self.violation("frozen"));
            }
        } else if finite_values_changed && !self.checks.allows(Kind::Changed) {
            violations.extend(self.violations_of_values());
        }
    }

    /// The kinds of difference that it shows, apart from finite values that moved.
    fn differences(&self) -> Vec<Kind> {
        let tensor = self.tensor;
        let is_excused_as_tied = tensor.tied_to.is_some() && self.checks.allows(Kind::Tied);
        let mut kinds = Vec::new();
        match tensor.status {
            Status::Added if !is_excused_as_tied => kinds.push(Kind::Added),
            Status::Removed if !is_excused_as_tied => kinds.push(Kind::Removed),
            Status::Reshaped => kinds.push(Kind::Reshaped),
            _ => {}
        }
        if tensor.is_retyped() && !self.was_cast() {
            kinds.push(Kind::Retyped);
        }
        // A loader would fail on a rename that stdiff had to find out.
        if matches!(
            tensor.renamed_by,
            Some(RenamedBy::Rule | RenamedBy::Content)
        ) {
            kinds.push(Kind::Renamed);
        }
        let lacks_figures = matches!(tensor.status, Status::NotCompared | Status::Reshaped)
            && !tensor.has_figures();
        // Bytes that cannot be decoded may have become NaN, zeros or whatever else is denied.
        let changed_as_bytes = tensor.status == Status::Changed && !tensor.has_figures();
        let may_be_denied = changed_as_bytes && self.policy.deny.iter().any(goes_by_values);
        if (lacks_figures && !self.structure_only) || may_be_denied {
            kinds.push(Kind::NotCompared);
        }
        let is_nonfinite_denied = self.policy.deny.contains(&Denial::Nonfinite);
        if tensor.has_new_nonfinite() || (is_nonfinite_denied && tensor.has_nonfinite()) {
            kinds.push(Kind::Nonfinite);
        }
        kinds
    }

    /// Whether its new dtype is the one that `--cast` expects.
    fn was_cast(&self) -> bool {
        let Some((before, after)) = self.tensor.sides() else {
            return false;
        };
        self.policy.cast.as_ref() == Some(&after.dtype) && before.dtype.can_be_rounded()
    }

    /// Whether a finite value changed. Positions with NaN or infinity answer to `nonfinite` alone.
    /// Where those moved, a fingerprint cannot tell, and so does not rule it out.
    fn finite_values_changed(&self) -> bool {
        match &self.tensor.delta {
            Some(delta) => delta.finite_changed() > 0,
            None => self.tensor.moved(),
        }
    }

    /// For a tensor that is expected to change.
    fn too_little_change(&self) -> Option<Violation> {
        if !self.left_its_base() {
            return Some(self.violation("expect-changed"));
        }
        let least = self.checks.min_rel_l2?;
        let found = self.tensor.lowest_rel_l2();
        // Relative to zeros any change is infinite, and has no figure.
        let was_zeros = self.tensor.before.as_ref().is_some_and(Side::is_all_zeros);
        if was_zeros || found.is_some_and(|found| found >= least) {
            return None;
        }
        Some(Violation {
            limit: Some(least),
            found,
            detail: self.by_estimate(BY_LOWER_BOUND),
            ..self.violation(MIN_REL_L2)
        })
    }

    /// The `mark` for a violation whose figure is from an estimate, or the reason why it has none.
    fn by_estimate(&self, mark: &str) -> Option<String> {
        let reason = self.tensor.reason.as_deref();
        let has_estimate = self.tensor.estimate.is_some();
        has_estimate.then(|| reason.unwrap_or(mark).to_owned())
    }

    /// Whether an adapter changed BEFORE's values, so that being equal to them is a change too.
    fn was_updated(&self) -> bool {
        let delta = self.tensor.delta.as_ref();
        self.tensor.resized_by_adapter
            || delta.is_some_and(|delta| delta.update_l2.is_some() || delta.nonfinite_added > 0)
    }

    /// Whether an adapter gave it new rows and left the old ones, so that it has no `applied`.
    fn was_only_resized(&self) -> bool {
        let delta = self.tensor.delta.as_ref();
        self.tensor.resized_by_adapter && delta.is_some_and(|delta| delta.update_l2.is_none())
    }

    /// Whether AFTER moved away from BEFORE as it is stored, without any adapter.
    fn left_its_base(&self) -> bool {
        if let Some(estimate) = &self.tensor.estimate {
            // Where NaN or infinity moved, that may be all.
            return estimate.differs && !estimate.nonfinite_differs;
        }
        let took_update = self.tensor.delta.as_ref().and_then(merge::took_update);
        took_update.unwrap_or_else(|| self.was_only_resized() || self.finite_values_changed())
    }

    /// `applied` is blind to any change at right angles to the update. Where no other limit bounds
    /// that, it must be no more than rounding.
    fn unexplained_change(&self, applied_within: f64) -> Option<Violation> {
        let in_norm = Unexplained::in_norm(self.tensor);
        let in_one_element = Unexplained::in_one_element(self.tensor, applied_within);
        self.exceeded("unexplained", in_norm)
            .or_else(|| self.exceeded("unexplained-element", in_one_element))
    }

    /// A violation of `rule`, unless the figure is defined and within its limit.
    fn exceeded(&self, rule: &str, unexplained: Option<Unexplained>) -> Option<Violation> {
        match unexplained {
            Some(Unexplained { found, limit }) if found <= limit => None,
            Some(Unexplained { found, limit }) => Some(Violation {
                limit: Some(limit),
                found: Some(found),
                ..self.violation(rule)
            }),
            None => Some(self.violation(rule)),
        }
    }

    /// For a tensor whose finite values changed: the limits that it breaks, or equality if it has none.
    fn violations_of_values(&self) -> Vec<Violation> {
        let mut limits = self.checks.limits;
        if !self.tensor.adapted || self.was_only_resized() {
            limits.applied_within = None;
        }
        let any_change_passes = self.checks.expect_changed && !self.tensor.adapted;
        if limits.is_empty() && !any_change_passes {
            return vec![self.violation(Kind::Changed.name())];
        }

        let mut violations = Vec::new();
        violations.extend(self.outside_tolerance(limits));
        for (limit, bound) in limits.given() {
            // The kernel has judged these, element by element.
            if matches!(limit, Limit::Atol | Limit::Rtol | Limit::Close) {
                continue;
            }
            // An undefined figure meets no limit.
            let found = match &self.tensor.delta {
                Some(delta) => figure(limit, delta),
                None => figure_from_digests(limit, self.tensor),
            };
            if !found.is_some_and(|found| meets(limit, bound, found)) {
                let detail = match limit {
                    Limit::MaxRelL2 => self.by_estimate(BY_UPPER_BOUND),
                    _ => None,
                };
                violations.push(Violation {
                    limit: Some(bound),
                    found,
                    detail,
                    ..self.violation(limit.name())
                });
            }
        }
        if let Some(applied_within) = limits.applied_within
            && limits.given().count() == 1
            && violations.is_empty()
        {
            violations.extend(self.unexplained_change(applied_within));
        }
        violations
    }

    /// The violation of `atol`, `rtol` and `close`. It states the bound that the first outlier breaks.
    fn outside_tolerance(&self, limits: Limits) -> Option<Violation> {
        let (before, after) = self.tensor.sides()?;
        let tolerance = limits.tolerance(&before.dtype, &after.dtype)?;
        let delta = self.tensor.delta.as_ref();
        if delta.and_then(|delta| delta.outside) == Some(0) {
            return None;
        }
        let outlier = delta.and_then(|delta| delta.first_outside.as_ref());
        let bound = tolerance.bound_at(outlier.map_or(0.0, |outlier| outlier.before));
        let has_rtol = limits.rtol.is_some() || bound.rtol > 0.0;
        Some(Violation {
            limit: Some(bound.atol),
            found: delta.and_then(|delta| delta.max_abs),
            rtol: has_rtol.then_some(bound.rtol),
            ..self.violation(Limit::Atol.name())
        })
    }

    fn violation(&self, rule: &str) -> Violation {
        Violation::of_tensor(&self.tensor.name, rule)
    }
}

/// Whether it takes a pair's values to rule this out. The others go by headers, or by leftovers.
fn goes_by_values(denial: &Denial) -> bool {
    use Denial::*;
    !matches!(denial, Metadata | Emptied | Resized | Tied | Fused | Split)
}

/// The figure that a limit bounds.
fn figure(limit: Limit, delta: &Delta) -> Option<f64> {
    match limit {
        Limit::Atol | Limit::Rtol | Limit::Close => delta.max_abs,
        Limit::MaxUlps => delta.max_ulps.map(|steps| steps as f64),
        Limit::MaxRelL2 => delta.rel_l2,
        Limit::MinCosine => delta.cosine,
        Limit::MaxChangedFraction => Some(delta.finite_changed() as f64 / delta.compared as f64),
        Limit::MaxMeanDelta => delta.mean.map(f64::abs),
        Limit::MaxStdDelta => delta.std.map(f64::abs),
        Limit::AppliedWithin => delta.applied,
    }
}

/// What the figure is at most, where a side is a fingerprint.
fn figure_from_digests(limit: Limit, tensor: &TensorDiff) -> Option<f64> {
    let estimate = tensor.estimate.as_ref()?;
    match limit {
        Limit::MaxRelL2 => estimate.high,
        Limit::MaxMeanDelta => largest_shift(tensor, |stats| stats.mean),
        Limit::MaxStdDelta => largest_shift(tensor, |stats| stats.std),
        _ => None,
    }
}

/// Each side's statistic was rounded before the subtraction, which shows in 64-bit integers.
fn largest_shift(tensor: &TensorDiff, statistic: fn(&Stats) -> Option<f64>) -> Option<f64> {
    let stats_after = tensor.after.as_ref()?.stats.as_ref()?;
    let rounding = f64::EPSILON * statistic(stats_after)?.abs();
    Some(tensor.shift_of(statistic)?.abs() + rounding)
}

fn meets(limit: Limit, bound: f64, found: f64) -> bool {
    match limit {
        Limit::MinCosine => found >= bound,
        Limit::AppliedWithin => (found - 1.0).abs() <= bound,
        _ => found <= bound,
    }
}
