//! A number's decimal digits, whose point can be moved without the error that multiplying has.

/// A share times 10 to this power is a percentage.
pub(crate) const PERCENT_PLACES: i32 = 2;

/// The fewest digits that give an `f64`, with one before the point.
pub(crate) struct Decimal {
    digits: String,
    pub exponent: i32,
}

impl Decimal {
    /// `None` for NaN and infinity, which have no exponent.
    pub fn of(value: f64) -> Option<Self> {
        let scientific = format!("{value:e}");
        let (digits, exponent) = scientific.split_once('e')?;
        Some(Self {
            digits: digits.to_owned(),
            exponent: exponent.parse().ok()?,
        })
    }

    /// In scientific notation, times 10 to the power `places`. Multiplying 0.07 by 100 would give
    /// 7.000000000000001.
    pub fn shifted(&self, places: i32) -> String {
        format!("{}e{}", self.digits, self.exponent + places)
    }
}
