//! One type that holds an element of any dtype exactly.

/// Just under 2⁵³. Every smaller integer is an `f64`.
pub(super) const EXACT_INTEGERS: f64 = 9e15;

/// Any element, exactly: its value is `re + rest + im·i`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Number {
    pub re: f64,
    pub im: f64,
    /// What rounding a 64-bit integer to `re` left out.
    pub rest: f64,
}

impl Number {
    pub(super) fn real(value: impl Into<f64>) -> Self {
        Self::complex(value.into(), 0.0)
    }

    #[inline]
    pub(super) fn complex(re: f64, im: f64) -> Self {
        Self { re, im, rest: 0.0 }
    }

    #[inline]
    pub(super) fn signed(value: i64) -> Self {
        Self::integer(value.into(), value as f64)
    }

    #[inline]
    pub(super) fn unsigned(value: u64) -> Self {
        Self::integer(value.into(), value as f64)
    }

    #[inline]
    fn integer(exact: i128, rounded: f64) -> Self {
        let mut number = Self::real(rounded);
        if rounded.abs() >= EXACT_INTEGERS {
            number.rest = (exact - rounded as i128) as f64;
        }
        number
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    pub fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    pub fn magnitude(self) -> f64 {
        if self.im == 0.0 {
            self.re.abs()
        } else {
            self.re.hypot(self.im)
        }
    }

    /// Equality by value, where NaN equals NaN.
    pub fn same(self, other: Self) -> bool {
        self == other || (self.is_nan() && other.is_nan())
    }

    /// `self − other`, rounded to `f64`.
    pub fn minus(self, other: Self) -> Self {
        let re = (self.re - other.re) + (self.rest - other.rest);
        Self::complex(re, self.im - other.im)
    }

    /// The real part of the inner product.
    pub fn dot(self, other: Self) -> f64 {
        self.re * other.re + self.im * other.im
    }

    /// As [`Self::distance`], but never below the true distance of two integers, which past 2⁵³ may
    /// not be an `f64`. A tolerance goes by this.
    pub fn distance_at_most(self, other: Self) -> Option<f64> {
        let distance = self.distance(other)?;
        if distance >= EXACT_INTEGERS
            && let (Some(own), Some(others)) = (self.as_integer(), other.as_integer())
        {
            let exact = own.abs_diff(others);
            let rounded = exact as f64;
            return Some(if (rounded as u128) < exact {
                rounded.next_up()
            } else {
                rounded
            });
        }
        Some(distance)
    }

    /// Its value, if that is whole and within the range of a 64-bit integer of either sign.
    pub(super) fn as_integer(self) -> Option<i128> {
        let is_integer =
            self.im == 0.0 && self.re.fract() == 0.0 && self.re.abs() <= u64::MAX as f64;
        is_integer.then(|| self.re as i128 + self.rest as i128)
    }

    /// The magnitude of the difference, if both are finite.
    pub fn distance(self, other: Self) -> Option<f64> {
        if self.is_finite() && other.is_finite() {
            Some(other.minus(self).magnitude())
        } else {
            None
        }
    }
}
