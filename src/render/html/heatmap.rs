//! Layers by modules. Each cell stands for the worst of its tensors.
//!
//! A name is cut at its first number: `model.layers.3.mlp.weight` has the stem `model.layers.`,
//! the layer 3, and the module `.mlp.weight`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use super::size::rounded;
use super::state::{State, rank};
use super::table::Table;
use crate::names::{Parts, literal};
use crate::result::TensorDiff;
use crate::text::abridge;

/// The limits of all the grids together, which bound the heatmap's part of the page's size.
const MAX_CELLS: usize = 12_000;
const MAX_ROWS: usize = 600;
const MAX_LABEL_CHARS: usize = 200;
/// Tensors outside any layer have a row each.
const MAX_ROWS_OUTSIDE_LAYERS: usize = 40;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Heatmap {
    grids: Vec<Grid>,
    /// How many tensors the grids have no room for.
    left_out: usize,
}

/// The tensors under one stem, or those outside any layer.
#[derive(Serialize)]
struct Grid {
    stem: String,
    /// The columns' titles. Outside layers there is one column, and its title is empty.
    layers: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    module: String,
    /// One for each layer; `None` where the layer lacks the module.
    cells: Vec<Option<Cell>>,
}

/// Each figure is the highest among the cell's tensors, leaving integers aside.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cell {
    state: State,
    rel_l2: Option<f64>,
    max_abs: Option<f64>,
    /// The share of the values that changed.
    share: Option<f64>,
    tensors: usize,
    /// The worst tensor's position in the page's table, if it is in it.
    worst: Option<usize>,
}

/// A grid's tensors, before the limits apply.
struct Stem<'a> {
    /// `None` for the tensors outside any layer.
    name: Option<&'a str>,
    modules: BTreeMap<String, ByLayer>,
}

/// The indices of a module's tensors in each layer.
type ByLayer = BTreeMap<Option<u64>, Vec<usize>>;

impl Heatmap {
    pub fn new(tensors: &[TensorDiff], table: &Table) -> Self {
        let mut builder = Builder {
            tensors,
            table,
            cells: 0,
            rows: 0,
            left_out: 0,
        };
        let mut grids = Vec::new();
        for stem in stems(tensors) {
            let grid = builder.grid(&stem);
            if !grid.rows.is_empty() {
                grids.push(grid);
            }
        }
        let left_out = builder.left_out;
        Self { grids, left_out }
    }
}

/// The stems in the order of their first tensors, and last the tensors outside any layer.
fn stems(tensors: &[TensorDiff]) -> Vec<Stem<'_>> {
    let mut stems = Vec::new();
    let mut positions = HashMap::default();
    for (index, tensor) in tensors.iter().enumerate() {
        let Location {
            stem,
            layer,
            module,
        } = Location::of(&tensor.name);
        let position = *positions.entry(stem).or_insert(stems.len());
        if position == stems.len() {
            stems.push(Stem {
                name: stem,
                modules: BTreeMap::new(),
            });
        }
        let by_layer = stems[position].modules.entry(module).or_default();
        by_layer.entry(layer).or_default().push(index);
    }
    stems.sort_by_key(|stem| stem.name.is_none());
    stems
}

/// A tensor's grid, column and row. A name without a number is all module.
struct Location<'a> {
    stem: Option<&'a str>,
    layer: Option<u64>,
    /// With a `*` for each later number, so that a layer's experts share a cell.
    module: String,
}

impl<'a> Location<'a> {
    fn of(name: &'a str) -> Self {
        let mut parts = Parts::of(name);
        let mut stem = None;
        let mut layer = None;
        if !parts.numbers.is_empty() {
            stem = Some(parts.texts.remove(0));
            layer = Some(parts.numbers.remove(0));
        }
        let module = parts.starred();
        Self {
            stem,
            layer,
            module,
        }
    }
}

/// Fills grids, and keeps count of the room that they take.
struct Builder<'a> {
    tensors: &'a [TensorDiff],
    table: &'a Table<'a>,
    cells: usize,
    rows: usize,
    left_out: usize,
}

impl Builder<'_> {
    fn grid(&mut self, stem: &Stem) -> Grid {
        let layers: BTreeSet<Option<u64>> = stem
            .modules
            .values()
            .flat_map(ByLayer::keys)
            .copied()
            .collect();
        let mut rows = Vec::new();
        for (module, by_layer) in &stem.modules {
            let heatmap_is_full = self.cells + layers.len() > MAX_CELLS || self.rows == MAX_ROWS;
            let grid_is_full = stem.name.is_none() && rows.len() == MAX_ROWS_OUTSIDE_LAYERS;
            if heatmap_is_full || grid_is_full {
                self.left_out += by_layer.values().map(Vec::len).sum::<usize>();
                continue;
            }
            self.cells += layers.len();
            self.rows += 1;
            rows.push(self.row(module, by_layer, &layers));
        }
        let title = |layer: &Option<u64>| layer.map_or(String::new(), |layer| layer.to_string());
        Grid {
            stem: literal(&abridge(stem.name.unwrap_or_default(), MAX_LABEL_CHARS)),
            layers: layers.iter().map(title).collect(),
            rows,
        }
    }

    fn row(&self, module: &str, by_layer: &ByLayer, layers: &BTreeSet<Option<u64>>) -> Row {
        let module = module.trim_start_matches(['.', '/']);
        let cells = layers.iter().map(|layer| self.cell(by_layer.get(layer)?));
        Row {
            module: abridge(module, MAX_LABEL_CHARS).into_owned(),
            cells: cells.collect(),
        }
    }

    fn cell(&self, members: &[usize]) -> Option<Cell> {
        let worst = members
            .iter()
            .copied()
            .max_by_key(|&index| rank(&self.tensors[index]))?;
        Some(Cell {
            state: State::of(&self.tensors[worst]),
            rel_l2: self.highest(members, TensorDiff::rel_l2),
            max_abs: self.highest(members, |tensor| tensor.delta.as_ref()?.max_abs),
            share: self.highest(members, changed_share),
            tensors: members.len(),
            worst: self.table.position(worst),
        })
    }

    fn highest(&self, members: &[usize], figure: fn(&TensorDiff) -> Option<f64>) -> Option<f64> {
        let figures = members
            .iter()
            .map(|&index| &self.tensors[index])
            .filter(|tensor| !tensor.is_integer())
            .filter_map(figure);
        rounded(figures.reduce(f64::max))
    }
}

fn changed_share(tensor: &TensorDiff) -> Option<f64> {
    let delta = tensor.delta.as_ref()?;
    Some(delta.changed as f64 / delta.compared as f64)
}
