//! The structural differ: what two catalogs tell of each tensor, before any value is read.

mod axes;
mod parts;

pub(super) use axes::{AxisOrder, long_axes, orders};
pub(super) use parts::retyped_part;

use super::pairing::Pairing;
use crate::catalog::{Catalog, resized_axis};
use crate::result::ComparedAs;

/// What became of one tensor's shape.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Structure {
    pub pairing: Pairing,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Change {
    Added,
    Removed,
    SameShape,
    /// With the way to line up the values of the two shapes, if there is one.
    Reshaped(Option<Arrangement>),
}

/// How BEFORE's values are laid against AFTER's, where their shapes differ.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Arrangement {
    /// One axis changed, and the part that both have is compared.
    Overlap,
    /// The axes are in another order. Such a pair is never compared flat: a reshape that stands in
    /// for a permutation is a bug, though it leaves the bytes as they were.
    Permuted(AxisOrder),
    /// Axes were joined or cut, and the row-major order is kept.
    Flat,
}

impl Arrangement {
    pub fn compared_as(&self) -> ComparedAs {
        match self {
            Self::Overlap => ComparedAs::Overlap,
            Self::Permuted(order) if *order == axes::transposition(order.len()) => {
                ComparedAs::Transposed
            }
            Self::Permuted(_) => ComparedAs::Permuted,
            Self::Flat => ComparedAs::Flat,
        }
    }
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
    Change::Reshaped(arrangement(before, after))
}

fn arrangement(before: &[u64], after: &[u64]) -> Option<Arrangement> {
    let elements_before: u64 = before.iter().product();
    let elements_after: u64 = after.iter().product();
    if elements_before == 0 || elements_after == 0 {
        return None;
    }
    if resized_axis(before, after).is_some() {
        return Some(Arrangement::Overlap);
    }
    if elements_before != elements_after {
        return None;
    }
    if last_two_axes_are_swapped(before, after) {
        return Some(Arrangement::Permuted(axes::transposition(before.len())));
    }
    if axes::long_axes(before) == axes::long_axes(after) {
        return Some(Arrangement::Flat);
    }
    let first_order = orders(before, after).into_iter().next();
    Some(first_order.map_or(Arrangement::Flat, Arrangement::Permuted))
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
        let reshaped = |arrangement| Change::Reshaped(Some(arrangement));
        assert_eq!(shape_change(&[3, 4], &[3, 4]), Change::SameShape);
        assert_eq!(
            shape_change(&[3, 4], &[5, 4]),
            reshaped(Arrangement::Overlap)
        );
        assert_eq!(
            shape_change(&[2, 3, 4], &[2, 4, 3]),
            reshaped(Arrangement::Permuted(vec![0, 2, 1]))
        );
        assert_eq!(shape_change(&[3, 4], &[12]), reshaped(Arrangement::Flat));
    }

    #[test]
    fn shapes_that_share_nothing_do_not_line_up() {
        assert_eq!(shape_change(&[3, 4], &[5, 6]), Change::Reshaped(None));
        assert_eq!(shape_change(&[3, 4], &[0, 4]), Change::Reshaped(None));
    }
}
