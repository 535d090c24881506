//! What one rank's file holds of a tensor that is spread over several: a `DTensor`, or FSDP1's older
//! `ShardedTensor`.

use super::composite::Outline;
use super::dtype;
use super::pickle::{Id, Pickle};
use super::placement::Placement;
use super::rebuild::TorchCall;
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;

const SHARDED_TENSOR: &str = "torch.distributed._shard.sharded_tensor.api.ShardedTensor";

/// One rank's shards of one tensor. `Local` is how it holds their values: as an [`Id`] while the pickle
/// is parsed, and as a [`Tensor`] from then on.
pub(super) struct LocalShards<Local = Tensor> {
    pub name: String,
    /// The dtype and the shape of the whole tensor.
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    pub shards: Vec<LocalShard<Local>>,
    /// The rank that saved it, if it says.
    pub rank: Option<u64>,
}

pub(super) struct LocalShard<Local = Tensor> {
    pub local: Local,
    pub position: Position,
}

/// Where a shard lies in the whole.
pub(super) enum Position {
    /// The index of its first element.
    Offsets(Vec<u64>),
    /// That follows from its rank's place on a mesh, whose size only all the ranks' files tell.
    OnMesh {
        placements: Vec<Placement>,
        /// One for each placement.
        coordinates: Vec<u64>,
    },
    /// The axes of its mesh cut it in an order of their own.
    Unknown,
}

impl LocalShards<Id> {
    /// `None` for a composite tensor of any other kind.
    pub fn parse(pickle: &Pickle, call: &TorchCall, outline: &Outline, name: &str) -> Option<Self> {
        let &[class, dtype, ..] = call.arguments else {
            return None;
        };
        let mut parsed = Self {
            name: name.to_owned(),
            dtype: dtype::of_global(pickle.global(dtype)?),
            shape: outline.shape.clone(),
            shards: Vec::new(),
            rank: None,
        };
        if let Some(dtensor) = &outline.dtensor {
            parsed.rank = dtensor.rank(pickle);
            if dtensor.is_on_mesh(pickle) {
                parsed.shards.push(LocalShard {
                    local: dtensor.local,
                    position: dtensor.position(pickle)?,
                });
            }
            return Some(parsed);
        }

        if pickle.global(class)? != SHARDED_TENSOR {
            return None;
        }
        let &[shards, _all_shards, process_group, ..] = pickle.list(*call.states.first()?)? else {
            return None;
        };
        parsed.rank = pickle.unsigned(pickle.attribute(process_group, "global_rank")?);
        for &shard in pickle.list(shards)? {
            let metadata = pickle.attribute(shard, "metadata")?;
            let offsets = pickle.size(pickle.attribute(metadata, "shard_offsets")?)?;
            parsed.shards.push(LocalShard {
                local: pickle.attribute(shard, "tensor")?,
                position: Position::Offsets(offsets),
            });
        }
        Some(parsed)
    }
}
