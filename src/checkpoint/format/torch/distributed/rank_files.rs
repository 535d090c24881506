//! A state dict that each rank saved for itself with `torch.save`, as verl does.

use std::sync::Arc;

use foldhash::HashMap;

use super::super::archive::{self, Listed};
use super::super::placement::{self, MeshAxis};
use super::super::shards::{LocalShard, LocalShards, Position};
use super::assembly::{self, Assembly, Holding, Shard, Whole};
use crate::checkpoint::Contents;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::view::{self, Region};

/// What one rank saved.
pub(crate) struct RankFile {
    file: Arc<str>,
    /// All that is not sharded.
    contents: Contents,
    sharded: Vec<LocalShards>,
}

impl RankFile {
    pub fn read(store: &Arc<dyn Store>) -> Result<Self> {
        let Listed {
            mut contents,
            sharded,
        } = archive::read_rank(store)?;
        contents.stores.push(store.clone());
        let rank = Self {
            file: store.name().into(),
            contents,
            sharded,
        };
        assembly::check_unique(rank.names())?;
        Ok(rank)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let whole = self.contents.tensors.iter().map(|tensor| tensor.name());
        whole.chain(self.sharded.iter().map(|shards| shards.name.as_str()))
    }

    /// Why the trainer would load other values from it than we do. It goes by the file's name alone.
    fn misnaming(&self, rank: u64) -> Option<String> {
        let mut savers = self.sharded.iter().filter_map(|shards| shards.rank);
        let saver = savers.find(|&saver| saver != rank)?;
        let file = &self.file;
        Some(format!("{file}: it holds the shards of rank {saver}"))
    }
}

/// `ranks` has every rank's file, in order.
pub(crate) fn assemble(ranks: Vec<RankFile>) -> Result<Contents> {
    let mut assembly = Assembly::default();
    let holdings = ranks.iter().map(|rank| Holding {
        file: &rank.file,
        names: rank.names().collect(),
    });
    assembly.add_absences(&Vec::from_iter(holdings));
    let mesh_shapes = mesh_shapes(&ranks);
    for (number, rank) in (0..).zip(ranks) {
        assembly.contents.malformed.extend(rank.misnaming(number));
        for local in &rank.sharded {
            let mesh_shape = mesh_shapes.get(&local.name).map_or(&[][..], Vec::as_slice);
            add_local_shards(local, mesh_shape, &rank.file, &mut assembly)
                .map_err(|error| error.of_tensor(&local.name).in_file(&rank.file))?;
        }
        assembly.add_copies(rank.contents, &rank.file)?;
    }
    assembly.finish()
}

/// The shape of each tensor's mesh, from the largest coordinates in any file. Where a mesh states
/// its shape differs between releases of torch.
fn mesh_shapes(ranks: &[RankFile]) -> HashMap<String, Vec<u64>> {
    let mut shapes = HashMap::<String, Vec<u64>>::default();
    for local in ranks.iter().flat_map(|rank| &rank.sharded) {
        for shard in &local.shards {
            let Position::OnMesh { coordinates, .. } = &shard.position else {
                continue;
            };
            let shape = shapes.entry(local.name.clone()).or_default();
            shape.resize(shape.len().max(coordinates.len()), 0);
            for (len, coordinate) in shape.iter_mut().zip(coordinates) {
                *len = (*len).max(coordinate.saturating_add(1));
            }
        }
    }
    shapes
}

fn add_local_shards(
    local: &LocalShards,
    mesh_shape: &[u64],
    file: &Arc<str>,
    assembly: &mut Assembly,
) -> Result<()> {
    let dtype = &local.dtype;
    let mut shards = Vec::new();
    for shard in &local.shards {
        let values = assembly::values_of(&shard.local);
        if values.is_some() && shard.local.dtype() != dtype {
            let cause = format!("it is {dtype}, and its shard is {}", shard.local.dtype());
            return Err(Error::invalid(cause));
        }
        let region = region_of(shard, &local.shape, mesh_shape)?;
        let shape = view::shape_of(&region);
        let both_empty = shape.contains(&0) && shard.local.shape().contains(&0);
        if values.is_some() && shard.local.shape() != shape && !both_empty {
            return Err(Error::invalid(format!(
                "its shard has the shape {:?}, where its place among the ranks gives {shape:?}",
                shard.local.shape()
            )));
        }
        shards.push(Shard {
            file: file.clone(),
            region,
            values,
        });
    }
    let whole = Whole {
        name: &local.name,
        dtype,
        shape: &local.shape,
    };
    assembly.add_shards(&whole, shards, file)
}

fn region_of(shard: &LocalShard, whole_shape: &[u64], mesh_shape: &[u64]) -> Result<Region> {
    match &shard.position {
        Position::Offsets(offsets) => assembly::region_at(offsets, shard.local.shape()),
        Position::Unknown => Err(placement::unassembled(
            "its mesh does not cut it from left to right",
        )),
        Position::OnMesh {
            placements,
            coordinates,
        } => {
            let mut mesh = Vec::new();
            for (axis, &placement) in placements.iter().enumerate() {
                mesh.push(MeshAxis {
                    placement,
                    coordinate: coordinates[axis],
                    ranks: mesh_shape[axis],
                });
            }
            placement::local_region(whole_shape, &mesh)
        }
    }
}
