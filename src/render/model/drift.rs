//! The changed families, ranked, each with its worst member and its drift by layer.

use std::collections::BTreeMap;

use super::{Section, families, numbers, retyping, select};
use crate::names::{Family, Parts};
use crate::render::{Sort, Style};
use crate::result::{Delta, Diff, Status, TensorDiff};

const MOST_ROWS: usize = 30;

/// One layer in a sparkline, in rising order of what deserves attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Absent, or without a figure.
    Unknown,
    Unchanged,
    /// From 1 to 8, on one scale for all rows.
    Moved(u8),
    Nonfinite,
}

impl Level {
    pub fn of(value: f64, scale: f64) -> Self {
        Self::Moved((value / scale * 8.0).ceil().clamp(1.0, 8.0).max(1.0) as u8)
    }

    pub fn symbol(self) -> char {
        match self {
            Self::Unknown => '?',
            Self::Unchanged => '·',
            Self::Moved(height) => {
                ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][usize::from(height - 1)]
            }
            Self::Nonfinite => '!',
        }
    }

    /// At most `width` symbols; each stands for the highest of as many levels as that takes.
    pub fn sparkline(levels: &[Self], width: usize) -> String {
        let groups = levels.chunks(levels.len().div_ceil(width.max(1)).max(1));
        groups
            .filter_map(|group| group.iter().max())
            .map(|level| level.symbol())
            .collect()
    }
}

pub struct Drift<'a> {
    /// The pattern up to and with its layers, and the rest.
    pub stem: String,
    pub leaf: String,
    pub tensors: usize,
    pub worst: &'a TensorDiff,
    /// The worst member's numbers, where the family has several.
    pub worst_label: String,
    pub max_abs: Option<f64>,
    pub nonfinite: bool,
    pub retyping: Option<String>,
    pub layers: Vec<Level>,
}

impl Drift<'_> {
    pub fn name(&self) -> String {
        format!("{}{}", self.stem, self.leaf)
    }

    pub fn figure(&self, pick: fn(&Delta) -> Option<f64>) -> Option<f64> {
        self.worst.delta.as_ref().and_then(pick)
    }

    /// The worst member's relative L2 distance, or what stands in its way.
    pub fn rel_l2(&self) -> String {
        let from_zero = self
            .worst
            .before
            .as_ref()
            .and_then(|side| side.stats.as_ref())
            .is_some_and(|stats| stats.l2 == Some(0.0));
        match &self.worst.delta {
            None => "bytes".into(),
            Some(delta) if delta.nonfinite_changed > 0 => "NaN/inf".into(),
            Some(_) if self.worst.is_integer() => "integer".into(),
            Some(delta) if delta.rel_l2.is_none() && from_zero => "from 0".into(),
            Some(delta) => numbers::percent(delta.rel_l2),
        }
    }
}

fn is_nonfinite(tensor: &TensorDiff) -> bool {
    tensor
        .delta
        .as_ref()
        .is_some_and(|delta| delta.nonfinite_changed > 0)
}

/// Higher is worse. Integers come last, where a step counter cannot drown the weights.
fn severity(tensor: &TensorDiff) -> (u8, f64) {
    match &tensor.delta {
        _ if is_nonfinite(tensor) => (3, 0.0),
        Some(delta) if !tensor.is_integer() => (2, delta.rel_l2.unwrap_or(f64::INFINITY)),
        Some(_) => (0, 0.0),
        None => (1, 0.0),
    }
}

fn worse(a: (u8, f64), b: (u8, f64)) -> std::cmp::Ordering {
    b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
}

pub(super) fn ranked<'a>(diff: &'a Diff, style: &Style) -> Section<Drift<'a>> {
    let rows = families(
        diff,
        select(diff, |tensor| tensor.status == Status::Changed),
        style.all,
    )
    .into_iter();
    let mut rows: Vec<(Drift, Family)> = rows
        .filter_map(|family| Some((summarize(diff, &family)?, family)))
        .collect();
    let rank = |row: &Drift| match style.sort {
        Sort::Drift => severity(row.worst),
        Sort::MaxAbs => (
            u8::from(row.nonfinite),
            row.max_abs.unwrap_or(f64::INFINITY),
        ),
        Sort::Size => (
            0,
            row.worst.latest().map_or(0, |side| side.elements()) as f64 * row.tensors as f64,
        ),
        Sort::Name => (0, 0.0),
    };
    rows.sort_by(|a, b| worse(rank(&a.0), rank(&b.0)));

    let most = style
        .top
        .unwrap_or(if style.all { usize::MAX } else { MOST_ROWS });
    let scale = diff
        .tensors
        .iter()
        .filter_map(|tensor| tensor.drift()?.rel_l2)
        .fold(0.0, f64::max);
    let mut still = foldhash::HashMap::<_, Vec<_>>::default();
    for tensor in diff
        .tensors
        .iter()
        .filter(|tensor| tensor.status == Status::Unchanged && !style.all && !rows.is_empty())
    {
        let Parts { texts, numbers } = Parts::of(&tensor.name);
        still.entry(texts).or_default().push(numbers);
    }
    let mut section = Section {
        rows: Vec::new(),
        hidden: 0,
    };
    for (place, (row, family)) in rows.into_iter().enumerate() {
        // A new NaN is shown whatever the limit.
        if place < most || row.nonfinite {
            let still = still.get(&family.texts).map_or(&[][..], Vec::as_slice);
            section.rows.push(Drift {
                layers: layers(diff, &family, still, scale),
                ..row
            });
        } else {
            section.hidden += row.tensors;
        }
    }
    section
}

fn summarize<'a>(diff: &'a Diff, family: &Family) -> Option<Drift<'a>> {
    let members = || family.members.iter().map(|&at| &diff.tensors[at]);
    let worst = members().min_by(|a, b| worse(severity(a), severity(b)))?;
    let varying = Parts::of(&worst.name)
        .numbers
        .into_iter()
        .zip(&family.sets)
        .filter(|(_, set)| set.len() > 1);
    let (stem, leaf) = family.split_pattern(family.layer_axis().unwrap_or(usize::MAX));
    Some(Drift {
        stem,
        leaf,
        tensors: family.members.len(),
        worst,
        worst_label: varying
            .map(|(number, _)| number.to_string())
            .collect::<Vec<_>>()
            .join("."),
        max_abs: members().try_fold(0.0, |most: f64, tensor| {
            Some(most.max(tensor.delta.as_ref()?.max_abs?))
        }),
        nonfinite: is_nonfinite(worst),
        retyping: retyping(worst),
        layers: Vec::new(),
    })
}

/// `still` has the numbers of the unchanged tensors whose names are like the family's.
fn layers(diff: &Diff, family: &Family, still: &[Vec<u64>], scale: f64) -> Vec<Level> {
    let Some(axis) = family
        .layer_axis()
        .filter(|_| diff.tensors[family.members[0]].drift().is_some())
    else {
        return Vec::new();
    };
    let beside = |numbers: &&Vec<u64>| {
        numbers
            .iter()
            .zip(&family.sets)
            .enumerate()
            .all(|(at, (number, set))| at == axis || set.binary_search(number).is_ok())
    };
    let mut levels: BTreeMap<u64, Level> = still
        .iter()
        .filter(beside)
        .map(|numbers| (numbers[axis], Level::Unchanged))
        .collect();
    for tensor in family.members.iter().map(|&at| &diff.tensors[at]) {
        let level = if is_nonfinite(tensor) {
            Level::Nonfinite
        } else {
            Level::of(severity(tensor).1, scale)
        };
        let held = levels
            .entry(Parts::of(&tensor.name).numbers[axis])
            .or_insert(level);
        *held = level.max(*held);
    }
    levels.into_values().collect()
}
