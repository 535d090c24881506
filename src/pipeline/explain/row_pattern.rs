//! Finds the einops pattern that gives an order of rows, if one does.
//!
//! Such a pattern cuts the row count into factors and reorders them. Counting through AFTER's rows
//! then steps through BEFORE's by a fixed stride for each factor, so the factors can be read off
//! from the innermost outwards. The search goes by the rows' hashes and not by one matching of
//! them, because equal rows, such as the values of a bias, can be matched in many ways.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The names of a pattern's factors, outermost first. A port needs three or four.
const FACTOR_NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
/// The search gives up after this many comparisons for each row. Only many equal rows lead it astray.
const MAX_COMPARISONS_PER_ROW: usize = 256;

/// An order of rows that one pattern gives.
pub(super) struct RowPattern {
    /// In AFTER's order, from the innermost outwards.
    factors: Vec<Factor>,
    /// For each row of AFTER, the row of BEFORE that it is.
    pub sources: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
struct Factor {
    len: usize,
    /// In BEFORE's rows.
    stride: usize,
}

impl Factor {
    /// The stride of the next factor outwards in BEFORE.
    fn span(self) -> usize {
        self.len * self.stride
    }

    /// Whether one cut of BEFORE's rows can have both.
    fn goes_with(self, other: Self) -> bool {
        self.stride.is_multiple_of(other.span()) || other.stride.is_multiple_of(self.span())
    }
}

impl RowPattern {
    /// Takes the hash of each row of the two sides.
    pub fn find(before: &[u64], after: &[u64]) -> Option<Self> {
        let rows = before.len();
        let mut search = Search {
            before,
            after,
            divisors: (1..=rows).filter(|&n| rows.is_multiple_of(n)).collect(),
            comparisons_left: rows * MAX_COMPARISONS_PER_ROW,
            found: Self {
                factors: Vec::new(),
                sources: vec![0],
            },
        };
        // No pattern moves the first row.
        let is_found = before.first() == after.first() && search.completes();
        (is_found && search.found.factors.len() > 1).then_some(search.found)
    }

    /// The pattern, where the rows are the indices of this `axis` of a tensor of this `rank`.
    pub fn rearrange(&self, axis: usize, rank: usize) -> String {
        let in_before = self.in_before();
        let mut in_after = Vec::new();
        for factor in self.factors.iter().rev() {
            let place = in_before.iter().position(|other| other == factor);
            in_after.push(FACTOR_NAMES[place.expect("both lists have every factor")]);
        }
        let in_before = FACTOR_NAMES[..in_before.len()].join(" ");
        let in_after = in_after.join(" ");
        if axis > 0 && axis + 1 == rank {
            return format!("... ({in_before}) -> ... ({in_after})");
        }
        let outer: String = (0..axis).map(|axis| format!("x{axis} ")).collect();
        format!("{outer}({in_before}) ... -> {outer}({in_after}) ...")
    }

    /// Whether it only turns neighbouring pairs into two halves, or the reverse, within each block:
    /// rows 0 1 2 3 4 5 become 0 2 4 1 3 5. That is two inner factors which trade places, one of length 2.
    pub fn interleaves_halves(&self) -> bool {
        match self.factors[..] {
            [inner, next] | [inner, next, _] => {
                next.stride == 1 && inner.stride == next.len && inner.len.min(next.len) == 2
            }
            _ => false,
        }
    }

    /// The length of each factor but BEFORE's innermost, which the shape tells.
    pub fn sizes(&self) -> BTreeMap<&'static str, usize> {
        let mut given = self.in_before();
        given.pop();
        let lengths = given.iter().map(|factor| factor.len);
        FACTOR_NAMES.into_iter().zip(lengths).collect()
    }

    /// The factors in BEFORE's order, outermost first.
    fn in_before(&self) -> Vec<Factor> {
        let mut factors = self.factors.clone();
        factors.sort_by_key(|factor| Reverse(factor.stride));
        factors
    }
}

struct Search<'a> {
    before: &'a [u64],
    after: &'a [u64],
    /// Of the row count, in rising order.
    divisors: Vec<usize>,
    comparisons_left: usize,
    /// The factors so far, and the first rows of AFTER, which they account for.
    found: RowPattern,
}

impl Search<'_> {
    /// Whether further factors account for all rows. If none do, `found` is left as it was.
    fn completes(&mut self) -> bool {
        let block = self.found.sources.len();
        if block == self.after.len() {
            return true;
        }
        if self.found.factors.len() == FACTOR_NAMES.len() {
            return false;
        }
        for factor in self.next_factors() {
            if self.comparisons_left == 0 {
                break;
            }
            self.push(factor);
            if self.completes() {
                return true;
            }
            self.found.factors.pop();
            self.found.sources.truncate(block);
        }
        false
    }

    /// The factors that agree with the rows that they would add, the longest first.
    fn next_factors(&mut self) -> Vec<Factor> {
        let rows = self.after.len();
        let blocks = rows / self.found.sources.len();
        let mut candidates = Vec::new();
        for stride in self.divisors.clone() {
            // That would be the last factor, only longer.
            if self.found.factors.last().map(|last| last.span()) == Some(stride) {
                continue;
            }
            let longest = self.matching_blocks(stride);
            for &len in self.divisors[1..].iter().take_while(|&&len| len <= longest) {
                let factor = Factor { len, stride };
                let divides = blocks.is_multiple_of(len) && rows.is_multiple_of(factor.span());
                let mut others = self.found.factors.iter();
                if divides && others.all(|&other| factor.goes_with(other)) {
                    candidates.push(factor);
                }
            }
        }
        candidates.sort_by_key(|factor| Reverse(factor.len));
        candidates
    }

    /// How many of AFTER's first blocks of rows each lie `stride` further on in BEFORE.
    fn matching_blocks(&mut self, stride: usize) -> usize {
        let sources = &self.found.sources;
        for (block, hashes) in self.after.chunks(sources.len()).enumerate().skip(1) {
            for (source, hash) in sources.iter().zip(hashes) {
                self.comparisons_left = self.comparisons_left.saturating_sub(1);
                if self.before.get(source + block * stride) != Some(hash) {
                    return block;
                }
            }
        }
        self.after.len() / sources.len()
    }

    fn push(&mut self, factor: Factor) {
        let sources = &mut self.found.sources;
        let block = sources.len();
        for index in 1..factor.len {
            for row in 0..block {
                sources.push(sources[row] + index * factor.stride);
            }
        }
        self.comparisons_left = self.comparisons_left.saturating_sub(sources.len());
        self.found.factors.push(factor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `rows`, cut into factors of these `lengths`, which are then put in `order`.
    fn rearranged(rows: &[u64], lengths: &[usize], order: &[usize]) -> Vec<u64> {
        let mut sources = vec![0];
        for &axis in order {
            let stride: usize = lengths[axis + 1..].iter().product();
            let along = |start| (0..lengths[axis]).map(move |index| start + index * stride);
            sources = sources.into_iter().flat_map(along).collect();
        }
        sources.into_iter().map(|source| rows[source]).collect()
    }

    #[test]
    fn any_order_of_a_few_factors_is_found_even_among_equal_rows() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let lengths: Vec<usize> = (0..rng.usize(2..=5)).map(|_| rng.usize(2..=6)).collect();
            let mut order: Vec<usize> = (0..lengths.len()).collect();
            rng.shuffle(&mut order);
            let distinct = if seed % 2 == 0 { u64::MAX } else { 5 };
            let rows = lengths.iter().product();
            let before: Vec<u64> = (0..rows).map(|_| rng.u64(..distinct)).collect();
            let after = rearranged(&before, &lengths, &order);
            if after == before {
                continue;
            }

            let mut sources = RowPattern::find(&before, &after).unwrap().sources;

            let found: Vec<u64> = sources.iter().map(|&source| before[source]).collect();
            assert_eq!(found, after, "seed {seed}");
            sources.sort_unstable();
            assert!(sources.into_iter().eq(0..rows), "seed {seed}");
        }
    }

    #[test]
    fn the_rotary_order_is_written_as_einops_has_it() {
        let before: Vec<u64> = (0..48).collect();
        let after = rearranged(&before, &[3, 2, 8], &[0, 2, 1]);

        let pattern = RowPattern::find(&before, &after).unwrap();

        assert_eq!(pattern.rearrange(0, 2), "(a b c) ... -> (a c b) ...");
        assert!(pattern.interleaves_halves());
        assert_eq!(pattern.sizes(), BTreeMap::from([("a", 3), ("b", 2)]));
    }

    #[test]
    fn two_rows_out_of_place_rule_a_pattern_out() {
        let before: Vec<u64> = (0..48).collect();
        let mut after = rearranged(&before, &[3, 2, 8], &[0, 2, 1]);
        after.swap(45, 46);

        assert!(RowPattern::find(&before, &after).is_none());
    }
}
