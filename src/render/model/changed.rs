//! The changed families, ranked, each with its worst member and its drift by layer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::drift::drift_text;
use super::dtypes::retyping;
use super::families::{first_member, fold_tensors, member_label, members, with_status};
use super::numbers;
use super::rank::{Rank, Tier};
use super::section::Section;
use super::sparkline::Level;
use crate::names::{Family, Parts, SplitPattern, roles};
use crate::render::style::{Detail, Sort, Style};
use crate::result::{Delta, Diff, MeasuredAs, Side, Status, TensorDiff};

/// How many changed rows a brief report shows.
const MAX_ROWS: usize = 30;
/// How many of them may be a trainer's state, where the model's own rows come first.
const MAX_STATE_ROWS: usize = 3;

/// A family of changed tensors. Its figures are its worst member's, except for `max_abs`.
pub struct ChangedRow<'a> {
    /// The pattern up to and with its layers: `model.layers.[0-29]`.
    pub stem: String,
    /// The rest of the pattern: `.mlp.up_proj.weight`.
    pub leaf: String,
    pub tensors: usize,
    /// Which member is the worst, such as "layers.4", where the family has several.
    pub worst_label: String,
    /// The largest difference in any member; `None` if one of them has no such figure.
    max_abs: Option<f64>,
    /// Whether a NaN or an infinity came, went or moved.
    pub nonfinite: bool,
    /// "BF16 → Q4_K".
    pub retyping: Option<String>,
    /// Empty unless the family is of floats, and spans layers.
    pub layers: Vec<Level>,
    worst: &'a TensorDiff,
}

/// A row that is not yet known to be shown, with the family that its `layers` would come from.
struct Candidate<'a> {
    row: ChangedRow<'a>,
    family: Family<'a>,
}

pub(super) fn changed_rows<'a>(diff: &'a Diff, style: &Style) -> Section<ChangedRow<'a>> {
    let changed = with_status(diff, Status::Changed);
    let mut section = Section::empty();
    if changed.is_empty() {
        return section;
    }
    let mut candidates = Vec::new();
    for family in fold_tensors(diff, &changed, style.detail()) {
        let row = ChangedRow::new(diff, &family);
        candidates.push(Candidate { row, family });
    }
    candidates.sort_by_key(|candidate| Reverse(candidate.row.rank(style.sort)));

    let limit = style.ranking_limit(usual_limit(&candidates, style.sort));
    let layer_levels = LayerLevels::new(diff, style.detail());
    for (position, Candidate { mut row, family }) in candidates.into_iter().enumerate() {
        // A new NaN is shown whatever the limit.
        if position < limit || row.nonfinite {
            row.layers = layer_levels.of(&family);
            section.rows.push(row);
        } else {
            section.hidden += row.tensors;
        }
    }
    section
}

/// How many of the sorted rows are shown unless the user says otherwise.
fn usual_limit(sorted: &[Candidate], sort: Sort) -> usize {
    let is_state = |candidate: &Candidate| candidate.row.rank(sort).tier == Tier::TrainerState;
    match sorted.iter().position(is_state) {
        None | Some(0) => MAX_ROWS,
        Some(first_of_state) => MAX_ROWS.min(first_of_state + MAX_STATE_ROWS),
    }
}

impl<'a> ChangedRow<'a> {
    /// The row without its `layers`, which are worked out only if it is shown.
    fn new(diff: &'a Diff, family: &Family) -> Self {
        let worst = members(diff, family)
            .min_by_key(|tensor| Reverse(Rank::by_drift(tensor)))
            .expect("a family has members");
        let SplitPattern { stem, leaf } = family.split_at_layer();
        Self {
            stem,
            leaf,
            tensors: family.members.len(),
            worst_label: member_label(family, &worst.name),
            max_abs: largest_difference(diff, family),
            nonfinite: worst.nonfinite_moved(),
            retyping: retyping(worst),
            layers: Vec::new(),
            worst,
        }
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.stem, self.leaf)
    }

    /// The dtype that a retyped family has now: the last word of its `retyping`.
    pub fn dtype_after(&self) -> Option<&str> {
        self.retyping.as_deref()?.rsplit(' ').next()
    }

    /// The relative L2 distance, or what stands in its way.
    pub fn rel_l2(&self) -> String {
        drift_text(self.worst)
    }

    /// Empty where a side is a fingerprint, and so no row has it.
    pub fn max_abs(&self) -> String {
        if self.worst.estimate.is_some() {
            return String::new();
        }
        numbers::figure(self.max_abs)
    }

    /// The bounds of an estimate.
    pub fn interval(&self) -> Option<String> {
        numbers::interval(self.worst.estimate.as_deref()?)
    }

    pub fn mean_delta(&self) -> String {
        numbers::signed(match self.delta() {
            Some(delta) => delta.mean,
            None => self.worst.shift_of(|stats| stats.mean),
        })
    }

    pub fn std_delta(&self) -> String {
        numbers::signed(match self.delta() {
            Some(delta) => delta.std,
            None => self.worst.shift_of(|stats| stats.std),
        })
    }

    /// With an adapter: how much of its update AFTER holds.
    pub fn applied(&self) -> Option<String> {
        let applied = self.delta()?.applied?;
        Some(format!("{applied:.2}"))
    }

    /// For two updates: whether they point the same way.
    pub fn cosine(&self) -> Option<String> {
        if self.worst.measured_as != Some(MeasuredAs::Update) {
            return None;
        }
        let cosine = self.delta()?.cosine?;
        Some(format!("{cosine:.3}"))
    }

    fn delta(&self) -> Option<&Delta> {
        self.worst.delta.as_ref()
    }

    fn rank(&self, sort: Sort) -> Rank {
        match sort {
            Sort::Drift => Rank::by_drift(self.worst),
            Sort::MaxAbs => Rank {
                tier: if self.nonfinite {
                    Tier::Nonfinite
                } else {
                    Tier::Measured
                },
                amount: self.max_abs.unwrap_or(f64::INFINITY),
            },
            Sort::Size => {
                let elements = self.worst.latest().map_or(0, Side::elements);
                Rank::measured(elements as f64 * self.tensors as f64)
            }
            // Rows start out in natural order, which a stable sort of equal ranks keeps.
            Sort::Name => Rank::measured(0.0),
        }
    }
}

fn largest_difference(diff: &Diff, family: &Family) -> Option<f64> {
    let mut largest: f64 = 0.0;
    for tensor in members(diff, family) {
        let max_abs = tensor.delta.as_ref()?.max_abs?;
        largest = largest.max(max_abs);
    }
    Some(largest)
}

/// Works out each changed family's drift by layer, with its unchanged layers in their places.
struct LayerLevels<'a> {
    diff: &'a Diff,
    /// The highest drift of any of the model's tensors, which is a full bar in every row.
    scale: f64,
    /// The numbers in each unchanged tensor's name, under the texts around them.
    unchanged: HashMap<Vec<&'a str>, Vec<Vec<u64>>>,
}

impl<'a> LayerLevels<'a> {
    fn new(diff: &'a Diff, detail: Detail) -> Self {
        let has_state_too = diff.summary.model.is_some();
        let drifts = diff
            .tensors
            .iter()
            .filter(|tensor| !has_state_too || !roles::is_trainer_state(&tensor.name))
            .filter(|tensor| tensor.counts_as_drift())
            .filter_map(TensorDiff::rel_l2);
        let mut unchanged = HashMap::<_, Vec<_>>::default();
        // In full detail no row spans layers.
        if detail == Detail::Brief {
            for index in with_status(diff, Status::Unchanged) {
                let Parts { texts, numbers } = Parts::of(&diff.tensors[index].name);
                unchanged.entry(texts).or_default().push(numbers);
            }
        }
        Self {
            diff,
            scale: drifts.fold(0.0, f64::max),
            unchanged,
        }
    }

    /// A level for each layer, in order. A layer with several members has the highest of theirs.
    fn of(&self, family: &Family<'a>) -> Vec<Level> {
        let Some(layer_axis) = family.layer_axis() else {
            return Vec::new();
        };
        if !first_member(self.diff, family).counts_as_drift() {
            return Vec::new();
        }
        let mut levels = BTreeMap::new();
        for numbers in self.unchanged.get(&family.texts).into_iter().flatten() {
            if matches_but_for_layer(family, numbers, layer_axis) {
                levels.insert(numbers[layer_axis], Level::Unchanged);
            }
        }
        let mut parts = Parts::default();
        for tensor in members(self.diff, family) {
            parts.replace_by(&tensor.name);
            let layer = parts.numbers[layer_axis];
            let level = self.level(tensor);
            let highest = levels.entry(layer).or_insert(level);
            *highest = level.max(*highest);
        }
        levels.into_values().collect()
    }

    fn level(&self, tensor: &TensorDiff) -> Level {
        if tensor.nonfinite_moved() {
            Level::Nonfinite
        } else {
            Level::moved(Rank::by_drift(tensor).amount, self.scale)
        }
    }
}

/// Whether the family has each of a name's `numbers`, leaving its layer aside.
fn matches_but_for_layer(family: &Family, numbers: &[u64], layer_axis: usize) -> bool {
    (0..numbers.len())
        .filter(|&axis| axis != layer_axis)
        .all(|axis| family.sets[axis].binary_search(&numbers[axis]).is_ok())
}
