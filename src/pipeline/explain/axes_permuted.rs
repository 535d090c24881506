//! `axes-permuted`: AFTER is BEFORE, which has three axes or more, with those in another order.

use serde_json::json;

use super::SEE_POLICY;
use super::arrangement::Arrangement;
use super::changed_pair::Detection;
use super::stored_pair::StoredPair;
use crate::error::Result;
use crate::pipeline::structure::{AxisOrder, orders};

pub(super) fn detect(pair: &StoredPair) -> Result<Detection> {
    let Some(axes) = find_order(pair)? else {
        return Ok(Detection::RuledOut);
    };
    let cause = match axes[..] {
        [0, 2, 3, 1] | [0, 3, 1, 2] => "; likely channels-last against channels-first",
        [2, 3, 1, 0] | [3, 2, 0, 1] => "; likely a TensorFlow or JAX kernel against PyTorch's",
        _ => "",
    };
    let mut message = format!("AFTER is exactly BEFORE with its axes in the order {axes:?}{cause}");
    let mut detail = json!({});
    let arrangement = Arrangement::permuted(pair.before.shape(), &axes);
    if let Some(map) = arrangement.as_map(pair.before.shape(), pair.after.shape()) {
        message = format!("{message}. {SEE_POLICY}");
        detail = map;
    }
    detail["axes"] = json!(axes);
    Ok(Detection::found("axes-permuted", message, detail))
}

fn find_order(pair: &StoredPair) -> Result<Option<AxisOrder>> {
    // The shapes said so, and the comparison has checked it.
    if pair.diff.axes.is_some() && !pair.diff.moved() {
        return Ok(pair.diff.axes.clone());
    }
    let shape = pair.before.shape();
    if shape.len().max(pair.after.shape().len()) < 3 || !pair.may_be_reordered() {
        return Ok(None);
    }
    for order in orders(shape, pair.after.shape()) {
        if Arrangement::permuted(shape, &order).gives(&pair.before.view, &pair.after.view)? {
            return Ok(Some(order));
        }
    }
    Ok(None)
}
