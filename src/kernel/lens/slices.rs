//! How far each slice of a tensor moved: each row, column, head or expert.

use super::Move;
use super::ranking::{Ranked, Ranking};

/// A tensor, cut across one axis into `count` equal slices.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Cut {
    pub axis: usize,
    pub count: u64,
    /// How many consecutive elements lie in one slice.
    run: u64,
    /// Whether each slice is a single run. Otherwise the slices take turns.
    pub is_contiguous: bool,
}

impl Cut {
    /// `count` must divide the axis, and the tensor must have elements.
    pub fn new(shape: &[u64], axis: usize, count: u64) -> Self {
        let from_axis_on: u64 = shape[axis..].iter().product();
        Self {
            axis,
            count,
            run: from_axis_on / count,
            is_contiguous: shape[..axis].iter().all(|&len| len == 1),
        }
    }
}

/// The sums of one slice, over the positions that are finite on both sides.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slice {
    pub index: u64,
    /// The sum of (after − before)².
    pub squares: f64,
    pub before_squares: f64,
    pub max_abs: f64,
    /// Whether NaN or infinity is new, moved or gone.
    pub nonfinite_changed: bool,
}

impl Slice {
    fn merge(&mut self, other: &Self) {
        self.squares += other.squares;
        self.before_squares += other.before_squares;
        self.max_abs = self.max_abs.max(other.max_abs);
        self.nonfinite_changed |= other.nonfinite_changed;
    }

    fn has_changed(&self) -> bool {
        self.max_abs > 0.0 || self.nonfinite_changed
    }
}

impl Ranked for Slice {
    fn size(&self) -> f64 {
        self.squares
    }

    fn index(&self) -> u64 {
        self.index
    }
}

/// The slices of one cut, as far as some consecutive elements tell.
pub(super) struct SliceSums {
    cut: Cut,
    open: Open,
    /// How many of the others changed, and those that moved most.
    changed: u64,
    ranking: Ranking<Slice>,
}

/// The slices that other elements may still add to.
enum Open {
    /// Where slices take turns: every one, by its index.
    All(Vec<Slice>),
    /// Where each is one run: the first and the last that were seen. Those between are complete.
    Ends(Vec<Slice>),
}

impl Open {
    fn slices(&self) -> &[Slice] {
        match self {
            Self::All(slices) | Self::Ends(slices) => slices,
        }
    }
}

/// What became of all the slices of a cut.
pub(crate) struct RankedSlices {
    pub cut: Cut,
    pub changed: u64,
    /// Those that moved most. All have changed.
    pub top: Vec<Slice>,
}

impl SliceSums {
    pub fn new(cut: Cut, top: usize) -> Self {
        let empty = |index| Slice {
            index,
            ..Slice::default()
        };
        let open = if cut.is_contiguous {
            Open::Ends(Vec::new())
        } else {
            Open::All((0..cut.count).map(empty).collect())
        };
        Self {
            cut,
            open,
            changed: 0,
            ranking: Ranking::new(top),
        }
    }

    /// Adds the elements from position `start` on.
    pub fn add(&mut self, moves: &[Move], start: u64) {
        let mut index = start / self.cut.run % self.cut.count;
        let mut left_in_run = self.cut.run - start % self.cut.run;
        let mut rest = moves;
        while !rest.is_empty() {
            let (run, later) = rest.split_at(left_in_run.min(rest.len() as u64) as usize);
            self.add_part(&sum(index, run));
            rest = later;
            left_in_run = self.cut.run;
            index += 1;
            if index == self.cut.count {
                index = 0;
            }
        }
    }

    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        for part in next.open.slices() {
            self.add_part(part);
        }
        self.changed += next.changed;
        self.ranking.merge(&next.ranking);
    }

    pub fn finish(mut self) -> RankedSlices {
        for slice in self.open.slices().to_vec() {
            self.close(slice);
        }
        RankedSlices {
            cut: self.cut,
            changed: self.changed,
            top: self.ranking.finish(),
        }
    }

    fn add_part(&mut self, part: &Slice) {
        let ends = match &mut self.open {
            Open::All(slices) => return slices[part.index as usize].merge(part),
            Open::Ends(ends) => ends,
        };
        match &mut ends[..] {
            [.., last] if last.index == part.index => last.merge(part),
            [_first, last] => {
                let complete = std::mem::replace(last, *part);
                self.close(complete);
            }
            _ => ends.push(*part),
        }
    }

    fn close(&mut self, slice: Slice) {
        if slice.has_changed() {
            self.changed += 1;
            self.ranking.offer(slice);
        }
    }
}

fn sum(index: u64, run: &[Move]) -> Slice {
    let mut slice = Slice {
        index,
        ..Slice::default()
    };
    for element in run {
        slice.squares += element.distance * element.distance;
        slice.before_squares += element.before * element.before;
        slice.max_abs = slice.max_abs.max(element.distance);
        slice.nonfinite_changed |= element.nonfinite_changed;
    }
    slice
}
