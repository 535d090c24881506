//! Keeps a page small: a budget of bytes for each part that grows, and figures with few digits.
//!
//! Together with the heatmap and the text, which have limits of their own, the budgets keep a page
//! under 15 MB.

use serde::Serialize;

use crate::render::json;

/// The parts of a comparison's page. It has five long lists.
pub(super) const TENSORS_BYTES: usize = 6_500_000;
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

/// Five digits are more than a page shows, and a third of the bytes. `None` unless finite.
pub(super) fn rounded(value: Option<f64>) -> Option<f64> {
    let five_digits = format!("{:.4e}", value?);
    let rounded = five_digits.parse::<f64>().ok();
    rounded.filter(|rounded| rounded.is_finite())
}
