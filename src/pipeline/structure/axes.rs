//! The orders of one shape's axes that give another shape.
//!
//! Axes of length 1 move no element, so they are left out of the question: `[8, 5, 1, 1]` against
//! `[5, 8]` is a permutation too.

/// Each further order costs a read of the pair. This is all the orders of four equal axes.
const MAX_ORDERS: usize = 24;

/// For each axis of the result, the axis of BEFORE that it is, as `numpy.transpose` takes them.
pub(in crate::pipeline) type AxisOrder = Vec<usize>;

/// The orders of `before`'s axes that give `after`. Equal axes leave several, and the first keeps
/// those as they were.
pub(in crate::pipeline) fn orders(before: &[u64], after: &[u64]) -> Vec<AxisOrder> {
    let mut lengths_before = long_axes(before);
    let mut lengths_after = long_axes(after);
    lengths_before.sort_unstable();
    lengths_after.sort_unstable();
    if lengths_before != lengths_after {
        return Vec::new();
    }

    // Every start of an order can be completed, so cutting the list short loses only later orders.
    let mut orders = vec![AxisOrder::new()];
    for &len in after {
        orders = orders
            .iter()
            .flat_map(|start| continuations(start, before, len))
            .take(MAX_ORDERS)
            .collect();
    }
    for order in &mut orders {
        let spare: Vec<usize> = (0..before.len())
            .filter(|axis| !order.contains(axis))
            .collect();
        order.extend(spare);
    }
    orders
}

/// The lengths of the axes that are longer than 1.
pub(in crate::pipeline) fn long_axes(shape: &[u64]) -> Vec<u64> {
    shape.iter().copied().filter(|&len| len != 1).collect()
}

/// The order that swaps the last two of `rank` axes.
pub(super) fn transposition(rank: usize) -> AxisOrder {
    let mut order: AxisOrder = (0..rank).collect();
    if let [.., rows, columns] = order.as_mut_slice() {
        std::mem::swap(rows, columns);
    }
    order
}

/// `start`, with each unused axis of length `len` as its next.
fn continuations(start: &[usize], before: &[u64], len: u64) -> Vec<AxisOrder> {
    let mut unused = (0..before.len()).filter(|axis| before[*axis] == len && !start.contains(axis));
    if len == 1 {
        // Any will do, and so will none.
        return vec![start.iter().copied().chain(unused.next()).collect()];
    }
    unused.map(|axis| [start, &[axis]].concat()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinct_axes_have_one_order() {
        assert_eq!(orders(&[8, 5, 3, 2], &[8, 3, 2, 5]), [[0, 2, 3, 1]]);
    }

    #[test]
    fn equal_axes_are_first_taken_as_they_were() {
        assert_eq!(
            orders(&[8, 5, 3, 3], &[8, 3, 3, 5]),
            [[0, 2, 3, 1], [0, 3, 2, 1]]
        );
    }

    #[test]
    fn axes_of_length_one_may_come_and_go() {
        assert_eq!(orders(&[8, 5, 1, 1], &[5, 8]), [[1, 0, 2, 3]]);
        assert_eq!(orders(&[8, 5], &[1, 5, 8]), [[1, 0]]);
    }

    #[test]
    fn other_lengths_have_none() {
        assert!(orders(&[6, 4], &[2, 3, 4]).is_empty());
    }

    #[test]
    fn many_equal_axes_give_a_bounded_list() {
        assert_eq!(orders(&[2; 40], &[2; 40]).len(), MAX_ORDERS);
    }
}
