//! Natural order: `layers.2` before `layers.10`.

use std::cmp::Ordering;

/// Compares runs of digits as numbers and the rest as bytes. Only equal strings are equal.
pub(crate) fn natural(a: &str, b: &str) -> Ordering {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let shared = a.iter().zip(b).take_while(|(x, y)| x == y).count();
    let start = shared
        - a[..shared]
            .iter()
            .rev()
            .take_while(|c| c.is_ascii_digit())
            .count();
    let (mut x, mut y) = (&a[start..], &b[start..]);
    while let (Some(p), Some(q)) = (x.first(), y.first()) {
        let order = if p.is_ascii_digit() && q.is_ascii_digit() {
            let (m, n) = (take_number(&mut x), take_number(&mut y));
            m.len().cmp(&n.len()).then_with(|| m.cmp(n))
        } else {
            (x, y) = (&x[1..], &y[1..]);
            p.cmp(q)
        };
        if order.is_ne() {
            return order;
        }
    }
    x.len().cmp(&y.len()).then_with(|| a.cmp(b))
}

/// Sorts into natural order. The items may be large, so it is their numbers that are sorted.
pub(crate) fn sort_by_name<T>(items: &mut [T], name: fn(&T) -> &str) {
    let mut order: Vec<(&str, usize)> = items.iter().map(name).zip(0..).collect();
    order.sort_by(|a, b| natural(a.0, b.0));
    let mut order: Vec<usize> = order.into_iter().map(|(_, from)| from).collect();
    for start in 0..order.len() {
        let mut at = start;
        while order[at] != start {
            let from = std::mem::replace(&mut order[at], at);
            items.swap(at, from);
            at = from;
        }
        order[at] = at;
    }
}

/// Takes the leading digits, and returns them without leading zeros.
fn take_number<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let digits;
    (digits, *text) = text.split_at(text.iter().take_while(|c| c.is_ascii_digit()).count());
    &digits[digits.iter().take_while(|&&c| c == b'0').count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        let sorted = [
            "h",
            "h.02.w",
            "h.2.w",
            "h.10.a",
            "h.10.w",
            "h.99999999999999999999999",
            "h.a",
        ];
        for (i, a) in sorted.iter().enumerate() {
            for (j, b) in sorted.iter().enumerate() {
                assert_eq!(natural(a, b), i.cmp(&j), "{a} {b}");
            }
        }
    }
}
