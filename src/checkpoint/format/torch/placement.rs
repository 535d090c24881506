//! How a `DTensor` is spread over a mesh of ranks, and which region of it that gives each rank.

use std::fmt;
use std::ops::Range;

use crate::error::{Error, ErrorKind, Result};
use crate::view::Region;

/// A split factor is the number of tensor-parallel ranks. This bounds the work on one placement.
const MAX_RUNS: u64 = 1024;

/// How a tensor is spread along one axis of a mesh.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// Each rank has all of it.
    Replicate,
    /// Each rank has one chunk along this axis of the tensor.
    Shard {
        axis: u64,
    },
    /// The axis is first split `split_factor` ways, and each rank has one chunk of every part.
    StridedShard {
        axis: u64,
        split_factor: u64,
    },
    /// Each rank has a term of a sum, or of another reduction, that is yet to be taken.
    Partial,
    Unknown,
}

/// Where a rank is on one axis of a mesh, and what that axis does to a tensor.
#[derive(Clone, Copy)]
pub(super) struct MeshAxis {
    pub placement: Placement,
    pub coordinate: u64,
    /// The number of ranks on the axis. It is more than `coordinate`.
    pub ranks: u64,
}

/// The region that a rank holds of a tensor of `shape`. Each axis of the mesh, from left to right,
/// divides what those before it left.
pub(super) fn local_region(shape: &[u64], mesh: &[MeshAxis]) -> Result<Region> {
    let mut held: Vec<Indices> = shape.iter().map(|&len| Indices::all(len)).collect();
    for mesh_axis in mesh {
        let placement = mesh_axis.placement;
        let (axis, split_factor) = match placement {
            Placement::Replicate => continue,
            Placement::Shard { axis } => (axis, 1),
            Placement::StridedShard { axis, split_factor } => (axis, split_factor),
            Placement::Partial => return Err(unassembled("it is a sum that was not yet taken")),
            Placement::Unknown => {
                return Err(unassembled(
                    "its placement or the order of its cuts is of an unknown kind",
                ));
            }
        };
        let Some(indices) = held.get_mut(axis as usize) else {
            let cause = format!("it is placed as {placement}, and has no such axis");
            return Err(Error::invalid(cause));
        };
        if split_factor == 0 || split_factor > MAX_RUNS / indices.runs.len().max(1) as u64 {
            return Err(unassembled(&format!("it is split {split_factor} ways")));
        }
        let mut kept = Indices::default();
        for part in 0..split_factor {
            let part = indices.chunk(part, split_factor);
            kept.append(part.chunk(mesh_axis.coordinate, mesh_axis.ranks));
        }
        *indices = kept;
    }
    held.into_iter().map(Indices::into_range).collect()
}

/// The error for a tensor whose parts do not say how they fit together.
pub(super) fn unassembled(reason: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("its shards cannot be put together: {reason}"),
        "save its full_tensor()",
    )
}

/// Some indices of one axis, in order.
#[derive(Default)]
struct Indices {
    /// None is empty, and none ends where the next starts.
    runs: Vec<Range<u64>>,
}

impl Indices {
    fn all(len: u64) -> Self {
        let mut indices = Self::default();
        indices.push(0..len);
        indices
    }

    /// One of `count` chunks, as `torch.chunk` cuts them: the last ones are short, or empty.
    fn chunk(&self, index: u64, count: u64) -> Self {
        let total: u64 = self.runs.iter().map(|run| run.end - run.start).sum();
        let mut to_take = total.div_ceil(count);
        let mut to_skip = to_take.saturating_mul(index);
        let mut chunk = Self::default();
        for run in &self.runs {
            let skipped = to_skip.min(run.end - run.start);
            let start = run.start + skipped;
            let taken = to_take.min(run.end - start);
            chunk.push(start..start + taken);
            to_skip -= skipped;
            to_take -= taken;
        }
        chunk
    }

    fn append(&mut self, later: Self) {
        for run in later.runs {
            self.push(run);
        }
    }

    fn push(&mut self, run: Range<u64>) {
        match self.runs.last_mut() {
            _ if run.is_empty() => {}
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.runs.push(run),
        }
    }

    fn into_range(self) -> Result<Range<u64>> {
        match &self.runs[..] {
            [] => Ok(0..0),
            [run] => Ok(run.clone()),
            _ => Err(unassembled("a rank's rows are not adjacent")),
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replicate => f.write_str("Replicate"),
            Self::Shard { axis } => write!(f, "Shard({axis})"),
            Self::StridedShard { axis, .. } => write!(f, "StridedShard({axis})"),
            Self::Partial => f.write_str("Partial"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: Placement = Placement::Shard { axis: 0 };
    const STRIDED_ROWS: Placement = Placement::StridedShard {
        axis: 0,
        split_factor: 2,
    };

    fn at(placement: Placement, coordinate: u64, ranks: u64) -> MeshAxis {
        MeshAxis {
            placement,
            coordinate,
            ranks,
        }
    }

    fn rows(len: u64, mesh: &[MeshAxis]) -> Range<u64> {
        local_region(&[len], mesh).unwrap()[0].clone()
    }

    #[test]
    fn the_last_ranks_are_short_or_empty() {
        let found = [0, 1, 2, 3].map(|rank| rows(5, &[at(ROWS, rank, 4)]));
        assert_eq!(found, [0..2, 2..4, 4..5, 0..0]);
    }

    #[test]
    fn a_second_shard_divides_what_the_first_left() {
        assert_eq!(rows(8, &[at(ROWS, 0, 2), at(ROWS, 1, 2)]), 2..4);
    }

    #[test]
    fn a_strided_shard_divides_what_the_next_one_will_leave() {
        assert_eq!(rows(8, &[at(STRIDED_ROWS, 0, 2), at(ROWS, 1, 2)]), 4..6);
    }

    #[test]
    fn a_strided_shard_alone_is_refused() {
        let error = local_region(&[8], &[at(STRIDED_ROWS, 0, 2)]).unwrap_err();
        assert!(error.to_string().contains("not adjacent"));
    }
}
