//! Finds where in a tensor the differences lie: the elements and the slices that moved most.

mod ranking;
mod slices;

use super::block::{Pair, with_scratch};
use super::elements::Elements;
use super::number::Number;
use ranking::{Ranked, Ranking};
use slices::SliceSums;
pub(crate) use slices::{Cut, RankedSlices, Slice};

/// What to look for.
#[derive(Debug, Clone)]
pub(crate) struct Focus {
    /// How many elements are kept, and how many slices of each cut.
    pub top: usize,
    pub cuts: Vec<Cut>,
}

/// An element that changed.
#[derive(Clone, Copy)]
pub(crate) struct ChangedElement {
    pub position: u64,
    pub before: Number,
    pub after: Number,
    /// 0 unless both sides are finite.
    pub distance: f64,
}

impl Ranked for ChangedElement {
    fn size(&self) -> f64 {
        self.distance
    }

    fn index(&self) -> u64 {
        self.position
    }
}

/// What has been seen in some consecutive elements. Its size does not grow with their number.
pub(crate) struct Lens {
    largest: Ranking<ChangedElement>,
    nonfinite: Ranking<ChangedElement>,
    slices: Vec<SliceSums>,
}

/// What a [`Lens`] has seen in a whole tensor.
pub(crate) struct Sightings {
    /// The finite elements that moved furthest.
    pub largest: Vec<ChangedElement>,
    /// The first elements where NaN or infinity is new or gone.
    pub nonfinite: Vec<ChangedElement>,
    /// For each cut of the focus, in its order.
    pub slices: Vec<RankedSlices>,
}

/// One element's part in the sums. Both sizes are 0 unless both sides are finite.
#[derive(Clone, Copy)]
struct Move {
    distance: f64,
    before: f64,
    nonfinite_changed: bool,
}

impl Move {
    #[inline]
    fn between(before: Number, after: Number) -> Self {
        match before.distance(after) {
            Some(distance) => Self {
                distance,
                before: before.magnitude(),
                nonfinite_changed: false,
            },
            None => Self {
                distance: 0.0,
                before: 0.0,
                nonfinite_changed: !before.same(after),
            },
        }
    }
}

impl Lens {
    pub fn new(focus: &Focus) -> Self {
        let slices = focus.cuts.iter().map(|&cut| SliceSums::new(cut, focus.top));
        Self {
            largest: Ranking::new(focus.top),
            nonfinite: Ranking::new(focus.top),
            slices: slices.collect(),
        }
    }

    /// Adds two runs of one length, which begin at position `start` of their tensors.
    pub fn add(&mut self, before: Elements, after: Elements, start: u64) {
        let pair = Pair {
            before,
            after,
            start,
        };
        for block in pair.blocks() {
            if self.add_as_f32(block).is_none() {
                self.add_numbers(block.numbers(), block.start);
            }
        }
    }

    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        self.largest.merge(&next.largest);
        self.nonfinite.merge(&next.nonfinite);
        for (sums, next) in self.slices.iter_mut().zip(&next.slices) {
            sums.merge(next);
        }
    }

    pub fn finish(self) -> Sightings {
        Sightings {
            largest: self.largest.finish(),
            nonfinite: self.nonfinite.finish(),
            slices: self.slices.into_iter().map(SliceSums::finish).collect(),
        }
    }

    /// Spares decoding the elements one by one. `None`, with nothing added, for a wider dtype.
    fn add_as_f32(&mut self, block: Pair) -> Option<()> {
        with_scratch(|scratch| {
            let before = block.before.exact_f32(&mut scratch.before)?;
            let after = block.after.exact_f32(&mut scratch.after)?;
            let sides = before.iter().zip(after);
            let numbers =
                sides.map(|(&before, &after)| (Number::real(before), Number::real(after)));
            self.add_numbers(numbers, block.start);
            Some(())
        })
    }

    fn add_numbers(&mut self, numbers: impl Iterator<Item = (Number, Number)>, start: u64) {
        let mut moves = Vec::with_capacity(numbers.size_hint().0);
        let threshold = self.largest.threshold();
        for (position, (before, after)) in (start..).zip(numbers) {
            let step = Move::between(before, after);
            let element = || ChangedElement {
                position,
                before,
                after,
                distance: step.distance,
            };
            if step.nonfinite_changed {
                self.nonfinite.offer(element());
            } else if step.distance > threshold {
                // One that only equals the threshold comes later than the element that set it.
                self.largest.offer(element());
            }
            moves.push(step);
        }
        for sums in &mut self.slices {
            sums.add(&moves, start);
        }
    }
}

#[cfg(test)]
mod tests;
