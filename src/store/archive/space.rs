//! Which ranges of a file are in use.

use std::collections::BTreeMap;
use std::ops::Range;

/// Hands out ranges that do not overlap, and takes them back.
#[derive(Default)]
pub(super) struct Space {
    /// Where the last range in use ends.
    end: u64,
    /// The end of each free range below that, by its start. No two of them touch.
    gaps: BTreeMap<u64, u64>,
}

impl Space {
    /// The first free range of `len` bytes.
    pub fn take(&mut self, len: u64) -> Range<u64> {
        let gap = self.gaps.iter().find(|&(start, end)| end - start >= len);
        let Some((&start, &gap_end)) = gap else {
            let start = self.end;
            self.end += len;
            return start..self.end;
        };
        let end = start + len;
        self.gaps.remove(&start);
        if end < gap_end {
            self.gaps.insert(end, gap_end);
        }
        start..end
    }

    /// Frees a range that [`Self::take`] gave, and joins it with the gaps beside it.
    pub fn release(&mut self, mut range: Range<u64>) {
        if let Some((&start, &end)) = self.gaps.range(..range.start).next_back()
            && end == range.start
        {
            self.gaps.remove(&start);
            range.start = start;
        }
        if let Some(end) = self.gaps.remove(&range.end) {
            range.end = end;
        }
        if range.end == self.end {
            self.end = range.start;
        } else {
            self.gaps.insert(range.start, range.end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_that_were_released_make_room_for_a_longer_range() {
        let mut space = Space::default();
        let [first, second, third, _kept] = [10; 4].map(|len| space.take(len));
        space.release(first);
        space.release(third);
        space.release(second);

        assert_eq!(space.take(30), 0..30);
    }

    #[test]
    fn ranges_in_use_never_overlap_and_none_is_lost() {
        let mut random = fastrand::Rng::with_seed(0);
        let mut space = Space::default();
        let mut in_use: Vec<Range<u64>> = Vec::new();
        for _ in 0..1000 {
            if !in_use.is_empty() && random.bool() {
                space.release(in_use.swap_remove(random.usize(..in_use.len())));
                continue;
            }
            let new = space.take(random.u64(1..20));
            for old in &in_use {
                assert!(
                    new.end <= old.start || old.end <= new.start,
                    "{new:?} in {old:?}"
                );
            }
            in_use.push(new);
        }
        for range in in_use {
            space.release(range);
        }

        assert_eq!(space.end, 0);
        assert!(space.gaps.is_empty());
    }
}
