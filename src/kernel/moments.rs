//! Accumulators that merge without losing accuracy.

/// The statistics of some elements of one tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Moments {
    pub finite: u64,
    /// The mean is `pivot + offset`. Where the spread is tiny the pivot is one of the elements,
    /// so that two means can be subtracted without cancellation.
    pub pivot: f64,
    pub offset: f64,
    /// The sum of squared deviations from the mean.
    pub deviations: f64,
    pub squares: f64,
    pub min: f64,
    pub max: f64,
    pub zeros: u64,
    pub nan: u64,
    pub inf: u64,
    pub first_nonfinite: Option<u64>,
}

impl Default for Moments {
    fn default() -> Self {
        Self {
            finite: 0,
            pivot: 0.0,
            offset: 0.0,
            deviations: 0.0,
            squares: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            zeros: 0,
            nan: 0,
            inf: 0,
            first_nonfinite: None,
        }
    }
}

impl Moments {
    /// Adds the elements that follow these, by Chan's update.
    pub fn merge(&mut self, next: &Self) {
        if self.finite == 0 {
            (self.pivot, self.offset, self.deviations) = (next.pivot, next.offset, next.deviations);
        } else if next.finite > 0 {
            let share = next.finite as f64 / (self.finite + next.finite) as f64;
            let step = (next.pivot - self.pivot) + (next.offset - self.offset);
            self.offset += step * share;
            self.deviations += next.deviations + step * step * share * self.finite as f64;
        }
        self.finite += next.finite;
        self.squares += next.squares;
        self.min = self.min.min(next.min);
        self.max = self.max.max(next.max);
        self.zeros += next.zeros;
        self.nan += next.nan;
        self.inf += next.inf;
        self.first_nonfinite = self.first_nonfinite.or(next.first_nonfinite);
    }
}

/// An element passes when `|after − before| ≤ atol + rtol·|before|`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tolerance {
    pub atol: f64,
    pub rtol: f64,
}

impl Tolerance {
    pub fn is_broken(self, distance: f64, before: f64) -> bool {
        // A difference that overflows is not known to be within any bound.
        distance > self.atol + self.rtol * before.abs() || distance.is_infinite()
    }
}

/// How two runs of elements differ. The sums are over positions that are finite on both sides.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Difference {
    pub finite: u64,
    pub changed: u64,
    pub nonfinite_changed: u64,
    pub max_abs: f64,
    pub max_abs_at: u64,
    pub distances: f64,
    pub squares: f64,
    pub before_squares: f64,
    pub after_squares: f64,
    pub products: f64,
    pub outside: u64,
    pub first_outside: Option<Outside>,
}

/// An element that breaks a [`Tolerance`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Outside {
    pub position: u64,
    pub before: f64,
    pub after: f64,
}

/// How much of an adapter's update, D = merged − base, is in AFTER. The sums are over finite positions.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct AppliedSums {
    /// The sum of (after − base)·D.
    pub products: f64,
    /// The sum of D².
    pub update_squares: f64,
}

impl AppliedSums {
    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        self.products += next.products;
        self.update_squares += next.update_squares;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct PairMoments {
    pub before: Moments,
    pub after: Moments,
    pub difference: Difference,
}

impl PairMoments {
    /// Two sides that hold the same elements.
    pub fn equal(side: Moments) -> Self {
        let Moments {
            finite, squares, ..
        } = side;
        let difference = Difference {
            finite,
            before_squares: squares,
            after_squares: squares,
            products: squares,
            ..Difference::default()
        };
        Self {
            before: side,
            after: side,
            difference,
        }
    }

    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        self.before.merge(&next.before);
        self.after.merge(&next.after);
        let (difference, next) = (&mut self.difference, &next.difference);
        if next.max_abs > difference.max_abs {
            (difference.max_abs, difference.max_abs_at) = (next.max_abs, next.max_abs_at);
        }
        difference.finite += next.finite;
        difference.changed += next.changed;
        difference.nonfinite_changed += next.nonfinite_changed;
        difference.distances += next.distances;
        difference.squares += next.squares;
        difference.before_squares += next.before_squares;
        difference.after_squares += next.after_squares;
        difference.products += next.products;
        difference.outside += next.outside;
        difference.first_outside = difference.first_outside.or(next.first_outside);
    }
}
