//! A `DTensor`: one rank's local tensor, and how the whole is placed on a mesh of ranks.

use std::fmt;

use foldhash::HashSet;

use super::budget::Budget;
use super::pickle::{self, Id, Pickle, Value};
use super::rebuild::{self, TorchCall};
use crate::error::Result;

/// Its classes have moved between this package's modules, and kept their names.
const PACKAGE: &str = "torch.distributed.";
const LOCAL_TENSOR: &str = "_local_tensor";
const SPEC: &str = "_spec";
/// The attribute in which a mesh has its ranks as a tensor, in newer releases and in older ones.
const RANK_MAPS: [&str; 2] = ["_rank_map", "mesh"];

/// Far more than real ones have. They bound the work on an object that a pickle names many times.
const MAX_MESH_RANK: usize = 16;
const MAX_ATTRIBUTES: usize = 64;

pub(super) struct DTensor {
    pub local: Id,
    /// One for each axis of the mesh.
    placements: Vec<Placement>,
    mesh: Id,
    /// The keys and values of any other attributes that were set on it.
    pub attributes: Vec<Id>,
}

/// How a tensor is spread along one axis of a mesh.
#[derive(Clone, Copy)]
enum Placement {
    /// Each rank has all of it.
    Replicate,
    /// Each rank has one slice along this axis of the tensor.
    Shard {
        axis: u64,
    },
    /// As `Shard`, but a rank's rows need not be adjacent.
    StridedShard {
        axis: u64,
    },
    /// Each rank has a term of a sum, or of another reduction, that is yet to be taken.
    Partial,
    Unknown,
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
        for [key, value] in entries_of_state(pickle, state)? {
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
        let placements = pickle.list(attribute(pickle, spec?, "placements")?)?;
        if placements.len() > MAX_MESH_RANK {
            return None;
        }
        Some(Self {
            local: local?,
            placements: placements
                .iter()
                .map(|&id| Placement::parse(pickle, id))
                .collect(),
            mesh: attribute(pickle, spec?, "mesh")?,
            attributes,
        })
    }

    /// Whether the elements of the local tensor are elements of the whole, as they stand.
    pub fn holds_final_values(&self) -> bool {
        let is_pending =
            |placement: &Placement| matches!(placement, Placement::Partial | Placement::Unknown);
        !self.placements.iter().any(is_pending)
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
            budget.charge(0)?;
            if !seen.insert(mesh) {
                continue;
            }
            for name in RANK_MAPS {
                if let Some(map) = attribute(pickle, mesh, name)
                    && rebuild::dense_part(pickle, map).is_some()
                    && let Some(call) = TorchCall::unwrapped(pickle, map)
                {
                    storages.extend(call.arguments.first());
                }
            }
            pending.extend(attribute(pickle, mesh, "_root_mesh"));
            pending.extend(attribute(pickle, mesh, "_parent_mesh"));
            if let Some(flattened) = attribute(pickle, mesh, "_flatten_mapping")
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

impl Placement {
    fn parse(pickle: &Pickle, id: Id) -> Self {
        let class = pickle
            .call(id)
            .and_then(|call| pickle.global(call.function));
        let axis = attribute(pickle, id, "dim").and_then(|dim| pickle.unsigned(dim));
        match (class.and_then(name_in_package), axis) {
            (Some("Replicate"), _) => Self::Replicate,
            (Some("Shard"), Some(axis)) => Self::Shard { axis },
            (Some("_StridedShard"), Some(axis)) => Self::StridedShard { axis },
            (Some(class), _) if class.ends_with("Partial") => Self::Partial,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replicate => f.write_str("Replicate"),
            Self::Shard { axis } => write!(f, "Shard({axis})"),
            Self::StridedShard { axis } => write!(f, "StridedShard({axis})"),
            Self::Partial => f.write_str("Partial"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

fn name_in_package(global: &str) -> Option<&str> {
    global.strip_prefix(PACKAGE)?.rsplit('.').next()
}

/// An attribute of an object. Of two with one name, Python keeps the last.
fn attribute(pickle: &Pickle, object: Id, name: &str) -> Option<Id> {
    let entries = entries_of_state(pickle, pickle.call(object)?.state?)?;
    let &[_, value] = entries
        .iter()
        .rfind(|&&[key, _]| pickle.text(key) == Some(name))?;
    Some(value)
}

/// An object's state is a dict or, if its class has slots, a pair of which either may be `None`.
fn entries_of_state(pickle: &Pickle, state: Id) -> Option<Vec<[Id; 2]>> {
    let dicts = match pickle.list(state) {
        Some(pair @ [_, _]) => pair,
        _ => &[state],
    };
    let mut entries = Vec::new();
    for &dict in dicts {
        match pickle.get(dict) {
            Value::Dict(ids) if ids.len() / 2 <= MAX_ATTRIBUTES => {
                entries.extend(pickle::pairs(ids))
            }
            Value::None => {}
            _ => return None,
        }
    }
    Some(entries)
}
