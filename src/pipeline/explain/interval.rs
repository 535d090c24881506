//! The factors or offsets that the elements seen so far allow.

/// Every `f64` is told from its neighbours by this many decimal digits.
const F64_DIGITS: usize = 17;

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
    };
    pub const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn intersect(self, other: Self) -> Self {
        Self {
            low: self.low.max(other.low),
            high: self.high.min(other.high),
        }
    }

    /// The decimal with the fewest digits that is in it, as it is or as an `f32`: what a person typed.
    pub fn shortest_decimal(self) -> Option<f64> {
        let middle = self.low.midpoint(self.high);
        if !middle.is_finite() {
            return None;
        }
        for decimals in 0..F64_DIGITS {
            let rounded: f64 = format!("{middle:.decimals$e}").parse().ok()?;
            if self.contains(rounded) || self.contains(f64::from(rounded as f32)) {
                return Some(rounded);
            }
        }
        None
    }
}
