//! How a `DTensor` is spread over a mesh of ranks, and which region of it that gives each rank.

use std::fmt;
use std::ops::Range;

use crate::error::{Error, ErrorKind, Result};
use crate::view::Region;

/// How a tensor is spread along one axis of a mesh.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// Each rank has all of it.
    Replicate,
    /// Each rank has one chunk along this axis of the tensor.
    Shard {
        axis: u64,
    },
    /// The same, of an axis that later axes of the mesh have cut `split_factor` ways already. FSDP2
    /// places a weight so once tensor parallelism has cut it.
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

/// The region that a rank holds of a tensor of `shape`.
pub(super) fn local_region(shape: &[u64], mesh: &[MeshAxis]) -> Result<Region> {
    let mut region = Vec::new();
    for (&len, cuts) in shape.iter().zip(cuts_by_axis(shape, mesh)?) {
        let mut indices = 0..len;
        for cut in cuts {
            indices = chunk(indices, cut.coordinate, cut.ranks);
        }
        region.push(indices);
    }
    Ok(region.into())
}

/// For each axis of the tensor, the axes of the mesh that cut it, in the order in which they do.
fn cuts_by_axis(shape: &[u64], mesh: &[MeshAxis]) -> Result<Vec<Vec<MeshAxis>>> {
    let mut cuts_by_axis = vec![Vec::new(); shape.len()];
    for &mesh_axis in mesh.iter().rev() {
        let placement = mesh_axis.placement;
        let (axis, split_factor) = match placement {
            Placement::Replicate => continue,
            Placement::Shard { axis } => (axis, 1),
            Placement::StridedShard { axis, split_factor } => (axis, split_factor),
            Placement::Partial => return Err(unassembled("it is a sum that was not yet taken")),
            Placement::Unknown => return Err(unassembled("its placement is of an unknown kind")),
        };
        let Some(later_cuts) = cuts_by_axis.get_mut(axis as usize) else {
            let cause = format!("it is placed as {placement}, and has no such axis");
            return Err(Error::invalid(cause));
        };
        let Some(position) = cuts_that_split(later_cuts, split_factor) else {
            return Err(unassembled("a rank's rows are not adjacent"));
        };
        later_cuts.insert(position, mesh_axis);
    }
    Ok(cuts_by_axis)
}

/// How many of the first `cuts` it takes to make just this many parts.
fn cuts_that_split(cuts: &[MeshAxis], parts: u64) -> Option<usize> {
    let parts_after = |count: usize| {
        let ranks = cuts[..count].iter().map(|cut| cut.ranks);
        ranks.fold(1, u64::saturating_mul)
    };
    (0..=cuts.len()).find(|&count| parts_after(count) == parts)
}

/// One of `count` chunks, as `torch.chunk` cuts them: the last ones are short, or empty.
fn chunk(indices: Range<u64>, index: u64, count: u64) -> Range<u64> {
    let len = indices.end - indices.start;
    let chunk_len = len.div_ceil(count);
    let skipped = chunk_len.saturating_mul(index).min(len);
    let start = indices.start + skipped;
    start..start + chunk_len.min(len - skipped)
}

/// The error for a tensor whose parts do not say how they fit together.
pub(super) fn unassembled(reason: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("its shards cannot be put together: {reason}"),
        "save its full_tensor()",
    )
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
        assert_eq!(found, [0..2, 2..4, 4..5, 5..5]);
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
    fn uneven_rows_are_cut_by_tensor_parallelism_first() {
        let of_rank = |fsdp, tp| rows(9, &[at(STRIDED_ROWS, fsdp, 4), at(ROWS, tp, 2)]);

        assert_eq!(
            [0, 1, 2, 3].map(|fsdp| of_rank(fsdp, 0)),
            [0..2, 2..4, 4..5, 5..5]
        );
        assert_eq!(
            [0, 1, 2, 3].map(|fsdp| of_rank(fsdp, 1)),
            [5..6, 6..7, 7..8, 8..9]
        );
    }

    #[test]
    fn a_strided_shard_alone_is_refused() {
        let error = local_region(&[8], &[at(STRIDED_ROWS, 0, 2)]).unwrap_err();
        assert!(error.to_string().contains("not adjacent"));
    }
}
