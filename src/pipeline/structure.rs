//! The structural differ: what two catalogs tell of each tensor, before any value is read.

use super::pairing::Pairing;
use crate::catalog::{Catalog, resized_axis};
use crate::result::ComparedAs;

/// What became of one tensor's shape.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Structure {
    pub pairing: Pairing,
    pub change: Change,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Change {
    Added,
    Removed,
    SameShape,
    /// With the way to line up the values of the two shapes, if there is one.
    Reshaped(Option<ComparedAs>),
}

pub(super) fn diff(before: &Catalog, after: &Catalog, pairings: Vec<Pairing>) -> Vec<Structure> {
    let structure = |pairing| {
        let change = match pairing {
            Pairing::Added(_) => Change::Added,
            Pairing::Removed(_) => Change::Removed,
            Pairing::Paired(pair) => {
                shape_change(before[pair.before].shape(), after[pair.after].shape())
            }
        };
        Structure { pairing, change }
    };
    pairings.into_iter().map(structure).collect()
}

fn shape_change(before: &[u64], after: &[u64]) -> Change {
    if before == after {
        return Change::SameShape;
    }
    let elements_before: u64 = before.iter().product();
    let elements_after: u64 = after.iter().product();
    let compared_as = if elements_before == 0 || elements_after == 0 {
        None
    } else if resized_axis(before, after).is_some() {
        Some(ComparedAs::Overlap)
    } else if last_two_axes_are_swapped(before, after) {
        Some(ComparedAs::Transposed)
    } else if elements_before == elements_after {
        Some(ComparedAs::Flat)
    } else {
        None
    };
    Change::Reshaped(compared_as)
}

fn last_two_axes_are_swapped(before: &[u64], after: &[u64]) -> bool {
    let [outer @ .., rows, columns] = before else {
        return false;
    };
    after.strip_prefix(outer) == Some(&[*columns, *rows])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_of_shape_has_its_way_to_line_up() {
        let reshaped = |compared_as| Change::Reshaped(Some(compared_as));
        assert_eq!(shape_change(&[3, 4], &[3, 4]), Change::SameShape);
        assert_eq!(
            shape_change(&[3, 4], &[5, 4]),
            reshaped(ComparedAs::Overlap)
        );
        assert_eq!(
            shape_change(&[2, 3, 4], &[2, 4, 3]),
            reshaped(ComparedAs::Transposed)
        );
        assert_eq!(shape_change(&[3, 4], &[12]), reshaped(ComparedAs::Flat));
    }

    #[test]
    fn shapes_that_share_nothing_do_not_line_up() {
        assert_eq!(shape_change(&[3, 4], &[5, 6]), Change::Reshaped(None));
        assert_eq!(shape_change(&[3, 4], &[0, 4]), Change::Reshaped(None));
    }
}
