//! How figures and sizes are written for people.

use std::ops::Range;

use crate::policy::{Limit, MIN_REL_L2};
use crate::result::{Estimate, Summary};
use crate::text::{Decimal, PERCENT_PLACES};

/// Stands for a figure that is undefined. "NaN" is kept for NaN in the data.
const UNDEFINED: &str = "n/a";

/// The sizes that are written without an exponent.
const PLAIN_SIZES: Range<f64> = 0.001..1e5;

/// Three significant digits are one before the point and this many after it.
const DECIMALS: usize = 2;
/// Seventeen significant digits tell any two `f64`s apart.
const MAX_DECIMALS: usize = 16;

/// Three significant digits.
pub fn figure(value: impl Into<Option<f64>>) -> String {
    match value.into() {
        None => UNDEFINED.into(),
        Some(0.0) => "0".into(),
        Some(value) if PLAIN_SIZES.contains(&value.abs()) => plain(value),
        Some(value) => scientific(value, DECIMALS),
    }
}

fn plain(value: f64) -> String {
    /// 0.9996 rounds up to 1.00, so it must count as having the size of 1.
    const ROUNDING_MARGIN: f64 = 1.0005;
    let exponent = (value.abs() * ROUNDING_MARGIN).log10().floor();
    let decimals = (DECIMALS as f64 - exponent).max(0.0) as usize;
    format!("{value:.decimals$}")
}

/// Like C's `%e`, whose two-digit exponents line up.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    if let Some((digits, exponent)) = text.split_once('e')
        && let Ok(exponent) = exponent.parse::<i32>()
    {
        return format!("{digits}e{exponent:+03}");
    }
    // NaN and infinity have no exponent.
    text
}

/// A change, with its sign.
pub fn signed(value: Option<f64>) -> String {
    match value {
        None | Some(0.0) => figure(value),
        Some(value) if value > 0.0 => format!("+{}", scientific(value, 1)),
        Some(value) => scientific(value, 1),
    }
}

/// A share, which is never shown as 0 unless it is.
pub fn percent(share: Option<f64>) -> String {
    let Some(share) = share else {
        return UNDEFINED.into();
    };
    let value = share * 100.0;
    if value == 0.0 || PLAIN_SIZES.contains(&value) {
        format!("{}%", figure(value))
    } else {
        format!("{}%", scientific(value, 0))
    }
}

/// A relative L2 distance, with a mark if it is from an estimate: "≈3.10%".
pub fn drift(rel_l2: Option<f64>, estimate: Option<&Estimate>) -> String {
    match estimate {
        Some(estimate) if estimate.differs && rel_l2.is_some_and(|drift| drift > 0.0) => {
            format!("≈{}", percent(rel_l2))
        }
        _ => percent(rel_l2),
    }
}

pub fn overall_drift(summary: &Summary) -> String {
    drift(summary.drift(), summary.estimate.as_ref())
}

/// "2.58% to 3.78%".
pub fn interval(estimate: &Estimate) -> Option<String> {
    let low = percent(Some(estimate.low?));
    let high = percent(Some(estimate.high?));
    Some(format!("{low} to {high}"))
}

/// How a rule's limit, and what was found against it, are written: as the screen has that figure.
#[derive(Clone, Copy)]
pub enum Unit {
    Plain,
    Percent,
    Whole,
}

impl Unit {
    pub fn of_rule(rule: &str) -> Self {
        match Limit::named(rule) {
            Some(Limit::MaxRelL2 | Limit::MaxChangedFraction) => Self::Percent,
            Some(Limit::MaxUlps) => Self::Whole,
            // These bound a share as well.
            None if matches!(rule, MIN_REL_L2 | "unexplained" | "unexplained-element") => {
                Self::Percent
            }
            _ => Self::Plain,
        }
    }

    /// With every digit, as a limit is shown.
    pub fn exact(self, value: f64) -> String {
        match self {
            Self::Plain => format!("{value:?}"),
            Self::Percent => exact_percent(value),
            Self::Whole => format!("{value}"),
        }
    }

    /// A measured value, with as many digits as it takes to tell it from `other`.
    pub fn distinct(self, value: f64, other: f64) -> String {
        match self {
            Self::Whole => self.exact(value),
            Self::Plain | Self::Percent => self.exact(rounded_apart(value, other)),
        }
    }
}

fn exact_percent(share: f64) -> String {
    let Some(decimal) = Decimal::of(share) else {
        return share.to_string();
    };
    let shifted = decimal.shifted(PERCENT_PLACES);
    match shifted.parse::<f64>() {
        Ok(value) if value == 0.0 || PLAIN_SIZES.contains(&value) => format!("{value}%"),
        _ => format!("{shifted}%"),
    }
}

fn rounded_apart(value: f64, other: f64) -> f64 {
    // Two values that each move by a quarter of the gap between them stay apart, and in order.
    let tolerance = (value - other).abs() / 4.0;
    for decimals in DECIMALS..=MAX_DECIMALS {
        if let Ok(rounded) = format!("{value:.decimals$e}").parse::<f64>()
            && (rounded - value).abs() <= tolerance
        {
            return rounded;
        }
    }
    value
}

/// "134.5M params".
pub fn parameters(count: u64) -> String {
    let noun = if count == 1 { "param" } else { "params" };
    format!("{} {noun}", scaled(count, &["", "K", "M", "B", "T"]))
}

/// "269.0 MB".
pub fn bytes(count: u64) -> String {
    scaled(count, &[" B", " kB", " MB", " GB", " TB"])
}

/// `count` in the first of `units` that keeps it below 1000. Each is 1000 times the one before.
fn scaled(count: u64, units: &[&str]) -> String {
    /// The least values that one decimal rounds to 1000.0, and two decimals to 10.00.
    const ROUNDS_TO_THOUSAND: f64 = 999.95;
    const ROUNDS_TO_TEN: f64 = 9.995;

    let count = count as f64;
    let mut unit = 0;
    let mut unit_size = 1.0;
    while count >= ROUNDS_TO_THOUSAND * unit_size && unit + 1 < units.len() {
        unit += 1;
        unit_size *= 1000.0;
    }
    let value = count / unit_size;
    let decimals = match unit {
        0 => 0,
        _ if value < ROUNDS_TO_TEN => 2,
        _ => 1,
    };
    format!("{value:.decimals$}{}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_has_three_significant_digits() {
        assert_eq!(figure(0.154296875), "0.154");
        assert_eq!(figure(0.0859), "0.0859");
        assert_eq!(figure(0.99999), "1.00");
        assert_eq!(figure(2.2e-5), "2.20e-05");
    }

    #[test]
    fn a_figure_keeps_its_whole_part() {
        assert_eq!(figure(1234.5), "1234");
    }

    #[test]
    fn a_percentage_is_zero_only_if_the_share_is() {
        assert_eq!(percent(Some(0.328)), "32.8%");
        assert_eq!(percent(Some(0.0858)), "8.58%");
        assert_eq!(percent(Some(3e-9)), "3e-07%");
        assert_eq!(percent(Some(0.0)), "0%");
    }

    #[test]
    fn a_parameter_count_takes_the_unit_that_it_rounds_to() {
        assert_eq!(parameters(12), "12 params");
        assert_eq!(parameters(999_999), "1.00M params");
        assert_eq!(parameters(134_515_008), "134.5M params");
        assert_eq!(parameters(7_241_732_096), "7.24B params");
    }

    #[test]
    fn a_value_near_its_limit_gets_more_digits() {
        assert_eq!(Unit::Plain.distinct(0.32812, 0.05), "0.328");
        assert_eq!(Unit::Plain.distinct(0.0500004, 0.05), "0.0500004");
        assert_eq!(Unit::Percent.distinct(0.0500004, 0.05), "5.00004%");
    }

    #[test]
    fn a_limit_in_percent_has_the_digits_that_it_was_given_with() {
        assert_eq!(Unit::Percent.exact(0.07), "7%");
        assert_eq!(Unit::Percent.exact(0.375), "37.5%");
        assert_eq!(Unit::Percent.exact(0.0), "0%");
        assert_eq!(Unit::Percent.exact(1.5e-9), "1.5e-7%");
    }
}
