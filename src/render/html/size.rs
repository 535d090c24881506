//! Keeps a page small: a budget of bytes for each part that grows, and figures with few digits.
//!
//! Together with the heatmap and the text, which have limits of their own, the budgets keep a page
//! under 15 MB.

use serde::Serialize;

use crate::render::json;
use crate::render::model::numbers;
use crate::text::{Decimal, PERCENT_PLACES};

/// The parts of a comparison's page. It has five long lists.
pub(super) const TENSORS_BYTES: usize = 6_000_000;
pub(super) const PROFILES_BYTES: usize = 3_000_000;
pub(super) const FAMILIES_BYTES: usize = 1_000_000;
pub(super) const LIST_BYTES: usize = 250_000;

/// Each list that goes with the verdict, on either page: its remarks, and the allowed faults.
pub(super) const REMARKS_BYTES: usize = 50_000;

/// Each of the three large parts of a series' page: families, layers and violations.
pub(super) const SERIES_PART_BYTES: usize = 3_000_000;

/// Takes `items` while their JSON fits in `budget` bytes.
pub(super) fn take_within<T: Serialize>(budget: usize, items: impl Iterator<Item = T>) -> Vec<T> {
    let mut taken = Vec::new();
    let mut used = 0;
    for item in items {
        used += json::to_line(&item).len() + json::MAX_SEPARATOR_BYTES;
        if used > budget {
            break;
        }
        taken.push(item);
    }
    taken
}

/// A figure with the digits that the text report shows, so that a browser's rounding cannot differ
/// from it. `None` unless finite.
pub(super) fn rounded(value: Option<f64>) -> Option<f64> {
    let shown = numbers::figure(value).parse::<f64>().ok();
    shown.filter(|shown| shown.is_finite())
}

/// As [`rounded`], for a share that is shown as a percentage.
pub(super) fn rounded_share(share: Option<f64>) -> Option<f64> {
    let shown = numbers::percent(share);
    let percent: f64 = shown.strip_suffix('%')?.parse().ok()?;
    Decimal::of(percent)?.shifted(-PERCENT_PLACES).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_keeps_the_digits_that_the_text_shows() {
        assert_eq!(rounded(Some(0.3125)), Some(0.312));
        assert_eq!(rounded(Some(f64::INFINITY)), None);
        assert_eq!(rounded_share(Some(0.070049)), Some(0.07));
        assert_eq!(rounded_share(Some(3.4e-7)), Some(3e-7));
        assert_eq!(rounded_share(Some(f64::NAN)), None);
        assert_eq!(rounded_share(None), None);
    }
}
