//! Layers by modules. Each cell stands for the worst of its tensors.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use super::brief;
use super::diff::{severity, state};
use crate::names::{Parts, literal};
use crate::result::TensorDiff;
use crate::text::abridge;

const MOST_CELLS: usize = 12_000;
const MOST_MODULES: usize = 600;
/// Tensors outside any layer have a row each.
const MOST_OTHERS: usize = 40;

/// The tensors under one stem, such as `model.layers.`.
#[derive(Serialize)]
pub(super) struct Grid {
    stem: String,
    layers: Vec<String>,
    rows: Vec<(String, Vec<Option<Cell>>)>,
}

#[derive(Serialize)]
struct Cell {
    state: &'static str,
    /// Relative L2, the largest difference, and the share that changed.
    figures: [Option<f64>; 3],
    tensors: usize,
    /// The worst tensor's place in the page's list, if it is in it.
    worst: Option<usize>,
}

type Modules = BTreeMap<String, BTreeMap<Option<u64>, Vec<usize>>>;

/// The grids, and how many tensors they have no room for. `place` finds a tensor in the page's list.
pub(super) fn grids(
    tensors: &[TensorDiff],
    place: impl Fn(usize) -> Option<usize>,
) -> (Vec<Grid>, usize) {
    let (mut stems, mut order) = (HashMap::<Option<&str>, Modules>::default(), Vec::new());
    for (at, tensor) in tensors.iter().enumerate() {
        let Parts { texts, numbers } = Parts::of(&tensor.name);
        let stem = numbers.first().map(|_| texts[0]);
        let module = Parts {
            texts: texts[usize::from(stem.is_some())..].to_vec(),
            numbers: Vec::new(),
        }
        .starred();
        let modules = stems
            .entry(stem)
            .or_insert_with(|| (order.push(stem), Modules::new()).1);
        modules
            .entry(module)
            .or_default()
            .entry(numbers.first().copied())
            .or_default()
            .push(at);
    }
    order.sort_by_key(Option::is_none);

    let (mut grids, mut left_out, mut cells, mut rows) = (Vec::new(), 0, 0, 0);
    for stem in order {
        let layers: BTreeSet<Option<u64>> = stems[&stem]
            .values()
            .flat_map(|module| module.keys().copied())
            .collect();
        let mut grid = Grid {
            stem: literal(&abridge(stem.unwrap_or_default(), 200)),
            layers: Vec::new(),
            rows: Vec::new(),
        };
        for (name, module) in &stems[&stem] {
            if cells + layers.len() > MOST_CELLS
                || rows == MOST_MODULES
                || (stem.is_none() && grid.rows.len() == MOST_OTHERS)
            {
                left_out += module.values().map(Vec::len).sum::<usize>();
                continue;
            }
            (cells, rows) = (cells + layers.len(), rows + 1);
            let row = layers
                .iter()
                .map(|layer| cell(tensors, module.get(layer)?, &place))
                .collect();
            grid.rows.push((
                abridge(name.trim_start_matches(['.', '/']), 200).into_owned(),
                row,
            ));
        }
        grid.layers = layers
            .iter()
            .map(|layer| layer.map_or(String::new(), |layer| layer.to_string()))
            .collect();
        grids.extend((!grid.rows.is_empty()).then_some(grid));
    }
    (grids, left_out)
}

fn cell(
    tensors: &[TensorDiff],
    members: &[usize],
    place: impl Fn(usize) -> Option<usize>,
) -> Option<Cell> {
    let &worst = members
        .iter()
        .max_by(|&&a, &&b| severity(&tensors[a]).total_cmp(&severity(&tensors[b])))?;
    let deltas = || {
        members.iter().filter_map(|&at| {
            tensors[at]
                .delta
                .as_ref()
                .filter(|_| !tensors[at].is_integer())
        })
    };
    let most =
        |pick: fn(&crate::Delta) -> Option<f64>| brief(deltas().filter_map(pick).reduce(f64::max));
    let figures = [
        most(|delta| delta.rel_l2),
        most(|delta| delta.max_abs),
        most(|delta| Some(delta.changed as f64 / delta.compared as f64)),
    ];
    Some(Cell {
        state: state(&tensors[worst]),
        figures,
        tensors: members.len(),
        worst: place(worst),
    })
}
