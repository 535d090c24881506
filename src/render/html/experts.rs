//! Layers by experts, for a mixture of experts.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{CellMaker, Grid, MAX_LABEL_CHARS, Row};
use super::table::Table;
use crate::names::{Parts, literal};
use crate::result::TensorDiff;
use crate::text::abridge;

/// The limit of all the grids together, which bounds their part of the page's size. Neighbouring
/// experts share a cell to keep within it.
const MAX_CELLS: usize = 4096;
/// More would be too narrow to click.
const MAX_COLUMNS: usize = 64;

/// The indices of each layer's tensors, for each expert.
type ExpertsByLayer = BTreeMap<u64, BTreeMap<u64, Vec<usize>>>;

/// A grid for each stack of layers that has experts.
pub(super) fn expert_grids(tensors: &[TensorDiff], table: &Table) -> Vec<Grid> {
    let stems = stems(tensors);
    let rows: usize = stems.values().map(ExpertsByLayer::len).sum();
    if rows == 0 || rows > MAX_CELLS {
        return Vec::new();
    }
    let max_columns = MAX_COLUMNS.min(MAX_CELLS / rows);
    let maker = CellMaker { tensors, table };
    stems
        .iter()
        .map(|(stem, layers)| grid(stem, layers, max_columns, &maker))
        .collect()
}

fn stems(tensors: &[TensorDiff]) -> BTreeMap<&str, ExpertsByLayer> {
    let mut stems = BTreeMap::<&str, ExpertsByLayer>::new();
    for (index, tensor) in tensors.iter().enumerate() {
        let parts = Parts::of(&tensor.name);
        let mut later_axes = 1..parts.numbers.len();
        let Some(axis) = later_axes.find(|&axis| parts.counted(axis).contains("expert")) else {
            continue;
        };
        let layers = stems.entry(parts.texts[0]).or_default();
        let experts = layers.entry(parts.numbers[0]).or_default();
        experts.entry(parts.numbers[axis]).or_default().push(index);
    }
    stems
}

fn grid(stem: &str, layers: &ExpertsByLayer, max_columns: usize, maker: &CellMaker) -> Grid {
    let experts: BTreeSet<u64> = layers.values().flat_map(BTreeMap::keys).copied().collect();
    let experts = Vec::from_iter(experts);
    let columns: Vec<&[u64]> = experts
        .chunks(experts.len().div_ceil(max_columns))
        .collect();

    let mut rows = Vec::new();
    for (layer, by_expert) in layers {
        let mut row = Row {
            title: layer.to_string(),
            cells: Vec::new(),
        };
        for column in &columns {
            let in_column = by_expert.range(column[0]..=column[column.len() - 1]);
            let members: Vec<usize> = in_column
                .flat_map(|(_, members)| members)
                .copied()
                .collect();
            row.cells.push(maker.cell(&members));
        }
        rows.push(row);
    }
    Grid {
        stem: literal(&abridge(stem, MAX_LABEL_CHARS)),
        columns: columns.iter().map(|column| column_title(column)).collect(),
        rows,
    }
}

/// "3", or "4–7".
fn column_title(experts: &[u64]) -> String {
    match experts {
        [first, .., last] => format!("{first}–{last}"),
        _ => experts[0].to_string(),
    }
}
