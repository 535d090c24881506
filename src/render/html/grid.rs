//! A grid of a heatmap, whose cells each stand for the worst of some tensors.

use serde::Serialize;

use super::size::{rounded, rounded_share};
use super::state::{State, rank};
use super::table::Table;
use crate::result::TensorDiff;

/// A longer title is cut, which bounds a grid's part of the page's size.
pub(super) const MAX_LABEL_CHARS: usize = 200;

#[derive(Serialize)]
pub(super) struct Grid {
    /// The start of its tensors' names, up to the layer's number.
    pub stem: String,
    /// Outside layers there is one column, and its title is empty.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub title: String,
    /// One for each column; `None` where there is no such tensor.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cell {
    state: State,
    tensors: usize,
    /// The worst tensor's position in the page's table, if it is in it.
    worst: Option<usize>,
    rel_l2: Option<Peak>,
    max_abs: Option<Peak>,
    /// The share of the values that changed.
    share: Option<Peak>,
}

/// The highest of one figure among a cell's tensors, leaving integers aside.
#[derive(Serialize)]
struct Peak {
    value: f64,
    /// Its tensor's position in the page's table, if it is in it.
    at: Option<usize>,
}

/// Makes cells of a diff's tensors.
pub(super) struct CellMaker<'a> {
    pub tensors: &'a [TensorDiff],
    pub table: &'a Table<'a>,
}

impl CellMaker<'_> {
    /// `members` are indices of the diff's tensors.
    pub fn cell(&self, members: &[usize]) -> Option<Cell> {
        let worst = members
            .iter()
            .copied()
            .max_by_key(|&index| rank(&self.tensors[index]))?;
        // A tensor that grew from zeros has no drift, and must not hide behind its neighbours'.
        let mut rel_l2 = None;
        if self.tensors[worst].rel_l2().is_some() || self.tensors[worst].is_integer() {
            rel_l2 = self.peak(members, TensorDiff::rel_l2, rounded_share);
        }
        Some(Cell {
            state: State::of(&self.tensors[worst]),
            tensors: members.len(),
            worst: self.table.position(worst),
            rel_l2,
            max_abs: self.peak(members, |tensor| tensor.delta.as_ref()?.max_abs, rounded),
            share: self.peak(members, changed_share, rounded_share),
        })
    }

    fn peak(
        &self,
        members: &[usize],
        figure: fn(&TensorDiff) -> Option<f64>,
        round: fn(Option<f64>) -> Option<f64>,
    ) -> Option<Peak> {
        let mut highest = None;
        let mut at = None;
        for &index in members {
            let tensor = &self.tensors[index];
            if !tensor.is_integer()
                && let Some(value) = figure(tensor)
                && highest.is_none_or(|highest| value > highest)
            {
                highest = Some(value);
                at = self.table.position(index);
            }
        }
        let value = round(highest)?;
        Some(Peak { value, at })
    }
}

fn changed_share(tensor: &TensorDiff) -> Option<f64> {
    let delta = tensor.delta.as_ref().filter(|delta| delta.compared > 0)?;
    Some(delta.changed as f64 / delta.compared as f64)
}
