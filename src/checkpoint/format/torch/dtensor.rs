//! A `DTensor`: one rank's local tensor, and how the whole is placed on a mesh of ranks.

use foldhash::HashSet;

use super::budget::Budget;
use super::pickle::{self, Id, Pickle, Value};
use super::placement::Placement;
use super::rebuild::{self, TorchCall};
use super::shards::Position;
use crate::error::Result;

/// Its classes have moved between this package's modules, and kept their names.
const PACKAGE: &str = "torch.distributed.";
const LOCAL_TENSOR: &str = "_local_tensor";
const SPEC: &str = "_spec";
/// The attribute in which a mesh has the place of the rank that saved it.
const COORDINATES: &str = "_coordinate_on_dim";
/// The attribute in which a mesh has its ranks as a tensor, in newer releases and in older ones.
const RANK_MAPS: [&str; 2] = ["_rank_map", "mesh"];

/// Far more than real ones have. It bounds the work on an object that a pickle names many times.
const MAX_MESH_RANK: usize = 16;

pub(super) struct DTensor {
    pub local: Id,
    /// One for each axis of the mesh.
    placements: Vec<Placement>,
    spec: Id,
    mesh: Id,
    /// The keys and values of any other attributes that were set on it.
    pub attributes: Vec<Id>,
}

impl DTensor {
    /// `None` for a wrapper of any other class, or with other states than a `DTensor` has.
    pub fn parse(pickle: &Pickle, class: &str, states: &[Id]) -> Option<Self> {
        if name_in_package(class)? != "DTensor" {
            return None;
        }
        let &[state] = states else {
            return None;
        };
        let mut local = None;
        let mut spec = None;
        let mut attributes = Vec::new();
        let saved = pickle.attributes(state)?;
        for &[key, value] in saved.own.iter().chain(saved.slots) {
            let slot = match pickle.text(key)? {
                LOCAL_TENSOR => &mut local,
                SPEC => &mut spec,
                _ => {
                    attributes.extend([key, value]);
                    continue;
                }
            };
            *slot = Some(value);
        }
        let placements = pickle.list(pickle.attribute(spec?, "placements")?)?;
        if placements.len() > MAX_MESH_RANK {
            return None;
        }
        Some(Self {
            local: local?,
            placements: placements
                .iter()
                .map(|&id| parse_placement(pickle, id))
                .collect(),
            spec: spec?,
            mesh: pickle.attribute(spec?, "mesh")?,
            attributes,
        })
    }

    /// Whether the elements of the local tensor are elements of the whole, as they stand.
    pub fn holds_final_values(&self) -> bool {
        let is_pending =
            |placement: &Placement| matches!(placement, Placement::Partial | Placement::Unknown);
        !self.placements.iter().any(is_pending)
    }

    /// Whether the rank that saved it is one of its mesh. Any other has no part of the tensor.
    pub fn is_on_mesh(&self, pickle: &Pickle) -> bool {
        let coordinates = pickle.attribute(self.mesh, COORDINATES);
        !coordinates.is_some_and(|coordinates| pickle.is_none(coordinates))
    }

    /// `None` unless its mesh is as we know it.
    pub fn position(&self, pickle: &Pickle) -> Option<Position> {
        let coordinates = pickle.dimensions(pickle.attribute(self.mesh, COORDINATES)?)?;
        if coordinates.len() != self.placements.len() {
            return None;
        }
        if !has_usual_order(pickle, self.spec) {
            return Some(Position::Unknown);
        }
        Some(Position::OnMesh {
            placements: self.placements.clone(),
            coordinates,
        })
    }

    /// The rank that saved it. In older releases, only a mesh of one axis tells.
    pub fn rank(&self, pickle: &Pickle) -> Option<u64> {
        if let Some(rank) = pickle.attribute(self.mesh, "_rank") {
            return pickle.unsigned(rank);
        }
        let ranks = pickle.list(pickle.attribute(self.mesh, "_flatten_mesh_list")?)?;
        match pickle.dimensions(pickle.attribute(self.mesh, COORDINATES)?)?[..] {
            [coordinate] => pickle.unsigned(*ranks.get(coordinate as usize)?),
            _ => None,
        }
    }

    pub fn describe_placements(&self) -> String {
        let texts: Vec<String> = self.placements.iter().map(Placement::to_string).collect();
        texts.join(", ")
    }

    /// The storages that hold the ranks of its mesh, and of the meshes that it was cut from or flattened to.
    pub fn rank_storages(&self, pickle: &Pickle, budget: &mut Budget) -> Result<Vec<Id>> {
        let mut storages = Vec::new();
        let mut seen = HashSet::default();
        let mut pending = vec![self.mesh];
        while let Some(mesh) = pending.pop() {
            // Many tensors may name one long chain of meshes, and each step takes time.
            budget.charge(0)?;
            if !seen.insert(mesh) {
                continue;
            }
            for name in RANK_MAPS {
                if let Some(map) = pickle.attribute(mesh, name)
                    && rebuild::dense_part(pickle, map).is_some()
                    && let Some(call) = TorchCall::unwrapped(pickle, map)
                {
                    storages.extend(call.arguments.first());
                }
            }
            pending.extend(pickle.attribute(mesh, "_root_mesh"));
            pending.extend(pickle.attribute(mesh, "_parent_mesh"));
            if let Some(flattened) = pickle.attribute(mesh, "_flatten_mapping")
                && let Value::Dict(entries) = pickle.get(flattened)
            {
                for &[_name, mesh] in pickle::pairs(entries) {
                    pending.push(mesh);
                }
            }
        }
        Ok(storages)
    }
}

fn parse_placement(pickle: &Pickle, id: Id) -> Placement {
    let number = |name| pickle.unsigned(pickle.attribute(id, name)?);
    let class = pickle.class(id).and_then(name_in_package);
    match (class, number("dim"), number("split_factor")) {
        (Some("Replicate"), ..) => Placement::Replicate,
        (Some("Shard"), Some(axis), _) => Placement::Shard { axis },
        (Some("_StridedShard"), Some(axis), Some(split_factor)) => {
            Placement::StridedShard { axis, split_factor }
        }
        (Some(class), ..) if class.ends_with("Partial") => Placement::Partial,
        _ => Placement::Unknown,
    }
}

/// Whether the axes of the mesh cut the tensor from left to right. Older releases know no other order.
fn has_usual_order(pickle: &Pickle, spec: Id) -> bool {
    let order = match pickle.attribute(spec, "shard_order") {
        Some(order) if !pickle.is_none(order) => order,
        _ => return true,
    };
    let mesh_axes = |entry: Id| match pickle.list(pickle.call(entry)?.arguments)? {
        &[_tensor_axis, mesh_axes] => pickle.dimensions(mesh_axes),
        _ => None,
    };
    let is_usual = |&entry: &Id| mesh_axes(entry).is_some_and(|axes| axes.is_sorted());
    let entries = pickle.list(order);
    entries.is_some_and(|entries| entries.len() <= MAX_MESH_RANK && entries.iter().all(is_usual))
}

fn name_in_package(global: &str) -> Option<&str> {
    global.strip_prefix(PACKAGE)?.rsplit('.').next()
}
