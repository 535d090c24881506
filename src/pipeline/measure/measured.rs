//! A tensor with all that reading it has told.

use super::figures::{self, Squares};
use super::job::PairSums;
use super::line_up::compared_shape;
use super::plan::{Comparison, PlanSums};
use super::with_fingerprint::Digested;
use super::{profile, updates};
use crate::checkpoint::{Content, Renamer, TensorRef};
use crate::kernel::{Lens, Moments};
use crate::names::Which;
use crate::pipeline::pairing::{Evidence, Pairing, Tensors};
use crate::pipeline::structure::{self, Arrangement, Change, Structure};
use crate::result::{ComparedAs, RenamedBy, Side, Stats, Status, TensorDiff};

/// What the measuring stage returns for each tensor. Its figures are final.
pub(in crate::pipeline) struct Measured<'a> {
    pub structure: Structure,
    pub tensors: Tensors<'a>,
    /// Its entry in the report.
    pub diff: TensorDiff,
    /// Its share of the whole checkpoint's drift.
    pub squares: Squares,
    /// The row-major position of AFTER's first NaN or infinity.
    pub first_nonfinite: Option<u64>,
    /// Where it moved most, if the options have a focus.
    pub lens: Option<Box<Lens>>,
    /// Set where a side is a fingerprint.
    pub digested: Option<Box<Digested>>,
}

impl<'a> Measured<'a> {
    /// Adds what its plan has read to what [`Self::from_headers`] knew.
    pub(super) fn record(&mut self, comparison: &Comparison, sums: PlanSums) {
        if let Some(sums) = &sums.comparison {
            self.record_difference(sums);
        }
        match comparison {
            Comparison::Values { job, compared_as } => {
                let sums = sums.comparison.expect("the comparison's job has run");
                self.record_stats(Which::Before, &sums.moments.before);
                self.record_stats(Which::After, &sums.moments.after);
                self.diff.compared_as = *compared_as;
                if *compared_as == Some(ComparedAs::Permuted)
                    && let Change::Reshaped(Some(Arrangement::Permuted(order))) =
                        &self.structure.change
                {
                    self.diff.axes = Some(order.clone());
                }
                let before = self.tensors.before.expect("a pair has both sides");
                let after = self.tensors.after.expect("a pair has both sides");
                let shape = compared_shape(before, after, &self.structure.change);
                self.diff.delta = Some(figures::delta(job, &sums, &shape));
                self.diff.profile = profile::profile(job, &sums);
                self.lens = sums.lens;
            }
            Comparison::BytesOfUnequalLength => self.diff.status = Status::Changed,
            Comparison::Impossible(obstacle) => self.diff.reason = Some(obstacle.to_string()),
            Comparison::Bytes { .. } => self.explain_change_of_bytes(),
            Comparison::Unneeded => {}
        }
        if let Some(moments) = &sums.whole_before {
            self.record_whole(Which::Before, moments);
        }
        if let Some(moments) = &sums.whole_after {
            self.record_whole(Which::After, moments);
        }
    }

    /// The statistics of one side, if it has the tensor and its values were read.
    pub fn stats(&self, side: Which) -> Option<&Stats> {
        self.diff.side(side)?.stats.as_ref()
    }

    /// Of two comparisons of one pair: whether this has fewer misplaced NaN, or else a smaller distance.
    pub(super) fn differs_less_than(&self, other: &Self) -> bool {
        let misplaced = |measured: &Self| {
            measured
                .diff
                .delta
                .as_ref()
                .map(|delta| delta.nonfinite_changed)
        };
        (misplaced(self), self.squares.distances) < (misplaced(other), other.squares.distances)
    }

    pub fn is_pair(&self) -> bool {
        matches!(self.structure.pairing, Pairing::Paired(_))
    }

    /// A pair of one shape is `NotCompared` until its values say otherwise.
    pub(super) fn from_headers(structure: Structure, tensors: Tensors<'a>) -> Self {
        let status = match structure.change {
            Change::Added => Status::Added,
            Change::Removed => Status::Removed,
            Change::Reshaped(_) => Status::Reshaped,
            Change::SameShape => Status::NotCompared,
        };
        let retyped_part = match (tensors.before, tensors.after) {
            (Some(before), Some(after)) => structure::retyped_part(before, after),
            _ => None,
        };
        let diff = TensorDiff {
            name: tensors.names().latest().to_owned(),
            status,
            before: tensors.before.map(side_from_header),
            after: tensors.after.map(side_from_header),
            delta: None,
            estimate: None,
            compared_as: None,
            axes: None,
            reason: None,
            retyped_part,
            renamed_by: renamed_by(structure.pairing, tensors),
            mapped_from: tensors.names().sources.to_vec(),
            tied_to: None,
            adapted: tensors
                .before
                .is_some_and(|tensor| tensor.history.is_adapted()),
            resized_by_adapter: tensors
                .before
                .is_some_and(|tensor| tensor.history.is_resized),
            measured_as: updates::measured_as(tensors),
            profile: None,
        };
        Self {
            structure,
            tensors,
            diff,
            squares: Squares::default(),
            first_nonfinite: None,
            lens: None,
            digested: None,
        }
    }

    fn record_difference(&mut self, sums: &PairSums) {
        let difference = &sums.moments.difference;
        if self.structure.change == Change::SameShape {
            self.diff.status = match difference.changed {
                0 => Status::Unchanged,
                _ => Status::Changed,
            };
        }
        self.squares = Squares::of(difference);
    }

    /// Says why a composite tensor whose parts differ has no figures.
    fn explain_change_of_bytes(&mut self) {
        if self.diff.status == Status::Changed
            && let Some(after) = self.tensors.after
            && let Content::Composite(weight) = after.content
        {
            self.diff.reason = Some(weight.reason.to_string());
        }
    }

    /// Whether a side has parts, and no values.
    pub fn is_composite(&self, side: Which) -> bool {
        let tensor = self.tensors.side(side);
        tensor.is_some_and(|tensor| matches!(tensor.content, Content::Composite(_)))
    }

    /// Records the statistics of a whole side. They replace those of the part that a resized pair shares.
    fn record_whole(&mut self, side: Which, moments: &Moments) {
        if self.is_composite(side) {
            // Of the statistics of its parts, only these say anything about the tensor.
            let nonfinite = Moments {
                nan: moments.nan,
                inf: moments.inf,
                first_nonfinite: moments.first_nonfinite,
                ..Moments::default()
            };
            if nonfinite.first_nonfinite.is_some() {
                self.record_stats(side, &nonfinite);
            }
            return;
        }
        let in_shared_part = self.stats(side).map_or(0, Stats::nonfinite);
        if side == Which::After
            && let Some(delta) = &mut self.diff.delta
        {
            delta.nonfinite_added += (moments.nan + moments.inf).saturating_sub(in_shared_part);
        }
        self.record_stats(side, moments);
    }

    fn record_stats(&mut self, side: Which, moments: &Moments) {
        self.set_stats(side, figures::stats(moments), moments.first_nonfinite);
    }

    pub(super) fn set_stats(&mut self, side: Which, stats: Stats, first_nonfinite: Option<u64>) {
        if side == Which::After {
            self.first_nonfinite = first_nonfinite;
        }
        let side = match side {
            Which::Before => &mut self.diff.before,
            Which::After => &mut self.diff.after,
        };
        if let Some(side) = side {
            side.stats = Some(stats);
        }
    }
}

fn side_from_header(tensor: TensorRef) -> Side {
    Side {
        name: tensor.stored_name().to_owned(),
        dtype: tensor.dtype().clone(),
        shape: tensor.shape().to_vec(),
        stats: None,
    }
}

/// What paired two tensors whose stored names differ.
fn renamed_by(pairing: Pairing, tensors: Tensors) -> Option<RenamedBy> {
    let Pairing::Paired(pair) = pairing else {
        return None;
    };
    let before = tensors.before?;
    let after = tensors.after?;
    match pair.by {
        Evidence::Content => Some(RenamedBy::Content),
        _ if before.stored_name() == after.stored_name() => None,
        Evidence::Rule => Some(RenamedBy::Rule),
        // A transform made the names equal.
        Evidence::Name => {
            let renamed = before
                .history
                .renamed
                .as_ref()
                .or(after.history.renamed.as_ref())?;
            match renamed.by {
                Renamer::User => Some(RenamedBy::User),
                Renamer::Format => Some(RenamedBy::Format),
            }
        }
    }
}
