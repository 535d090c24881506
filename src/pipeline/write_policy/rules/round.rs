//! Round numbers, for limits and for comments.

use crate::error::{Error, Result};
use crate::policy::percentage;

/// The least number of two significant digits that is at least `value`.
pub(super) fn limit(value: f64) -> Result<f64> {
    let too_large = || Error::usage("its limit would be past any number", "lower --headroom");
    let nearest = format!("{value:.1e}");
    let (digits, exponent) = nearest.split_once('e').ok_or_else(too_large)?;
    let tenths: u32 = digits.replace('.', "").parse().expect("two digits");
    let exponent: i32 = exponent.parse().expect("an exponent");
    // Parsing gives the very number that the policy's reader will get.
    let number = |tenths: u32| -> f64 {
        format!("{tenths}e{}", exponent - 1)
            .parse()
            .expect("a number")
    };
    let limit = if number(tenths) >= value {
        number(tenths)
    } else {
        number(tenths + 1)
    };
    if limit.is_infinite() {
        return Err(too_large());
    }
    Ok(limit)
}

/// A share with three significant digits at most, written as its limit is.
pub(super) fn figure(share: f64) -> String {
    let rounded: f64 = format!("{share:.2e}").parse().expect("a number");
    percentage(rounded).unwrap_or_else(|| format!("{rounded:e}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_rounded_up_to_two_digits() {
        for (value, expected) in [
            (0.07, 0.07),
            (0.0701, 0.071),
            (0.994, 1.0),
            (0.996, 1.0),
            (1.21e-9, 1.3e-9),
            (0.0, 0.0),
        ] {
            assert_eq!(limit(value).unwrap(), expected, "{value}");
        }
        assert!(limit(f64::MAX).is_err());
        assert!(limit(f64::INFINITY).is_err());
    }
}
