//! Natural order: `layers.2` before `layers.10`.

use std::cmp::Ordering;

/// Names share long starts, which are skipped a machine word at a time.
const WORD_BYTES: usize = size_of::<u64>();

/// Compares runs of digits as numbers and the rest as bytes. Only equal strings are equal.
pub(crate) fn natural(left: &str, right: &str) -> Ordering {
    let start = first_difference(left.as_bytes(), right.as_bytes());
    let mut left_rest = &left.as_bytes()[start..];
    let mut right_rest = &right.as_bytes()[start..];
    while let (Some(left_byte), Some(right_byte)) = (left_rest.first(), right_rest.first()) {
        let order = if left_byte.is_ascii_digit() && right_byte.is_ascii_digit() {
            compare_numbers(take_number(&mut left_rest), take_number(&mut right_rest))
        } else {
            left_rest = &left_rest[1..];
            right_rest = &right_rest[1..];
            left_byte.cmp(right_byte)
        };
        if order.is_ne() {
            return order;
        }
    }
    // The bytes decide between names that differ in leading zeros alone.
    left_rest
        .len()
        .cmp(&right_rest.len())
        .then_with(|| left.cmp(right))
}

/// Where two names start to differ. If that is inside a number, it is where the number starts.
fn first_difference(left: &[u8], right: &[u8]) -> usize {
    let shared = shared_len(left, right);
    let digits = left[..shared]
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit());
    shared - digits.count()
}

/// How many bytes two names start with alike.
fn shared_len(left: &[u8], right: &[u8]) -> usize {
    let (left_words, _) = left.as_chunks::<WORD_BYTES>();
    let (right_words, _) = right.as_chunks::<WORD_BYTES>();
    let in_words = count_leading_equal(left_words, right_words) * WORD_BYTES;
    in_words + count_leading_equal(&left[in_words..], &right[in_words..])
}

fn count_leading_equal<T: PartialEq>(left: &[T], right: &[T]) -> usize {
    let pairs = left.iter().zip(right);
    pairs.take_while(|(left, right)| left == right).count()
}

/// Takes the leading digits off `text`, and returns them without leading zeros.
fn take_number<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let len = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = text.split_at(len);
    *text = rest;
    let zeros = digits.iter().take_while(|&&digit| digit == b'0').count();
    &digits[zeros..]
}

/// Compares numbers of any length by their digits.
fn compare_numbers(left: &[u8], right: &[u8]) -> Ordering {
    left.len()
        .cmp(&right.len())
        .then_with(|| left.iter().cmp(right))
}

/// Sorts into natural order. Items of one name keep their order.
///
/// The items may be large, so their indices are sorted, and each item is then moved once.
pub(crate) fn sort_by_name<T>(items: &mut [T], name: fn(&T) -> &str) {
    if items.is_sorted_by(|left, right| natural(name(left), name(right)).is_le()) {
        return;
    }
    let mut named: Vec<(usize, &str)> = items.iter().map(name).enumerate().collect();
    named.sort_by(|(_, left), (_, right)| natural(left, right));
    let sources = named.into_iter().map(|(index, _)| index).collect();
    permute(items, sources);
}

/// Moves the item at `sources[index]` to `index`, by following each cycle of the permutation.
fn permute<T>(items: &mut [T], mut sources: Vec<usize>) {
    for start in 0..sources.len() {
        let mut index = start;
        while sources[index] != start {
            let source = sources[index];
            items.swap(index, source);
            // An item that is in its place is its own source.
            sources[index] = index;
            index = source;
        }
        sources[index] = index;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SORTED: [&str; 7] = [
        "h",
        "h.02.w",
        "h.2.w",
        "h.10.a",
        "h.10.w",
        "h.99999999999999999999999",
        "h.a",
    ];

    #[test]
    fn numbers_sort_by_value() {
        for (left_index, left) in SORTED.iter().enumerate() {
            for (right_index, right) in SORTED.iter().enumerate() {
                let expected = left_index.cmp(&right_index);
                assert_eq!(natural(left, right), expected, "{left} {right}");
            }
        }
    }

    #[test]
    fn a_number_may_lie_across_two_words() {
        for len in 0..3 * WORD_BYTES {
            let start = "x".repeat(len);
            let order = natural(
                &format!("{start}119.weight"),
                &format!("{start}1100.weight"),
            );
            assert_eq!(order, Ordering::Less, "{len}");
        }
    }

    #[test]
    fn any_shuffle_is_sorted() {
        for seed in 0..50 {
            let mut names = SORTED;
            fastrand::Rng::with_seed(seed).shuffle(&mut names);
            sort_by_name(&mut names, |name| name);
            assert_eq!(names, SORTED);
        }
    }
}
