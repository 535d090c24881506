//! Layers by modules. Each cell stands for the worst of its tensors.
//!
//! A name is cut at its first number: `model.layers.3.mlp.weight` has the stem `model.layers.`,
//! the layer 3, and the module `.mlp.weight`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use super::grid::{CellMaker, Grid, MAX_LABEL_CHARS, Row};
use super::state::rank;
use super::table::Table;
use crate::names::{Parts, literal};
use crate::render::model::Rank;
use crate::result::TensorDiff;
use crate::text::abridge;

/// The limits of all the grids together, which bound the heatmap's part of the page's size.
const MAX_CELLS: usize = 8000;
const MAX_ROWS: usize = 600;
/// Tensors outside any layer have a row each.
const MAX_ROWS_OUTSIDE_LAYERS: usize = 40;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Heatmap {
    grids: Vec<Grid>,
    /// How many tensors the grids have no room for.
    left_out: usize,
}

/// A grid's tensors, before the limits apply.
struct Stem<'a> {
    /// `None` for the tensors outside any layer.
    name: Option<&'a str>,
    layers: BTreeSet<Option<u64>>,
    modules: BTreeMap<String, ByLayer>,
}

/// The indices of a module's tensors in each layer.
type ByLayer = BTreeMap<Option<u64>, Vec<usize>>;

impl Heatmap {
    pub fn new(tensors: &[TensorDiff], table: &Table) -> Self {
        let stems = stems(tensors);
        let maker = CellMaker { tensors, table };
        let mut grids = Vec::new();
        let mut left_out = tensors.len();
        for (stem, modules) in stems.iter().zip(choose_rows(&stems, tensors)) {
            for module in &modules {
                left_out -= stem.count_tensors(module);
            }
            if !modules.is_empty() {
                grids.push(stem.grid(&modules, &maker));
            }
        }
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
                layers: BTreeSet::new(),
                modules: BTreeMap::new(),
            });
        }
        stems[position].layers.insert(layer);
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

/// Which rows of each stem there is room for, as the names of their modules. The worst go in first.
fn choose_rows<'a>(stems: &'a [Stem], tensors: &[TensorDiff]) -> Vec<BTreeSet<&'a str>> {
    let mut candidates = Vec::new();
    for (position, stem) in stems.iter().enumerate() {
        for (module, by_layer) in &stem.modules {
            let members = by_layer.values().flatten();
            candidates.push(Candidate {
                stem: position,
                module,
                worst: members.map(|&index| rank(&tensors[index])).max(),
            });
        }
    }
    candidates.sort_by_key(|candidate| Reverse(candidate.worst));

    let mut chosen = vec![BTreeSet::new(); stems.len()];
    let mut cells = 0;
    let mut rows = 0;
    for candidate in candidates {
        let stem = &stems[candidate.stem];
        let modules = &mut chosen[candidate.stem];
        let heatmap_is_full = cells + stem.layers.len() > MAX_CELLS || rows == MAX_ROWS;
        let grid_is_full = stem.name.is_none() && modules.len() == MAX_ROWS_OUTSIDE_LAYERS;
        if !heatmap_is_full && !grid_is_full {
            modules.insert(candidate.module);
            cells += stem.layers.len();
            rows += 1;
        }
    }
    chosen
}

/// A row that waits for its place in the heatmap.
struct Candidate<'a> {
    /// Its stem's position.
    stem: usize,
    module: &'a str,
    worst: Option<Rank>,
}

impl Stem<'_> {
    fn grid(&self, modules: &BTreeSet<&str>, maker: &CellMaker) -> Grid {
        let title = |layer: &Option<u64>| layer.map_or(String::new(), |layer| layer.to_string());
        Grid {
            stem: literal(&abridge(self.name.unwrap_or_default(), MAX_LABEL_CHARS)),
            columns: self.layers.iter().map(title).collect(),
            rows: modules
                .iter()
                .map(|module| self.row(module, maker))
                .collect(),
        }
    }

    fn row(&self, module: &str, maker: &CellMaker) -> Row {
        let by_layer = &self.modules[module];
        let in_layers = self
            .layers
            .iter()
            .map(|layer| maker.cell(by_layer.get(layer)?));
        Row {
            title: abridge(module.trim_start_matches(['.', '/']), MAX_LABEL_CHARS).into_owned(),
            cells: in_layers.collect(),
        }
    }

    fn count_tensors(&self, module: &str) -> usize {
        self.modules[module].values().map(Vec::len).sum()
    }
}
