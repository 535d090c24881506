//! How dtypes are written for people. An unknown dtype's name comes from the file, and is untrusted.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::catalog::Dtype;
use crate::result::{TensorDiff, Totals};
use crate::text::escape;

/// How many of a checkpoint's dtypes are named beside its size.
const MAX_LISTED: usize = 3;
/// A longer name is cut in a retyping, which has to fit a table.
const MAX_NAME_CHARS: usize = 40;
const MAX_CHANGE_CHARS: usize = 2 * MAX_NAME_CHARS;

/// The dtypes of a checkpoint, those with most parameters first.
pub(super) fn main_dtypes(totals: &BTreeMap<Dtype, Totals>) -> String {
    let mut dtypes: Vec<&Dtype> = totals.keys().collect();
    dtypes.sort_by_key(|&dtype| Reverse(totals[dtype].elements));
    let listed = dtypes.iter().take(MAX_LISTED);
    let mut names: Vec<_> = listed.map(|dtype| escape(dtype.name())).collect();
    if dtypes.len() > MAX_LISTED {
        names.push("…".into());
    }
    names.join(" ")
}

/// "BF16 → Q4_K", for a retyped tensor.
pub(super) fn retyping(tensor: &TensorDiff) -> Option<String> {
    if !tensor.is_retyped() {
        return None;
    }
    if let Some(change) = &tensor.retyped_part {
        let text = format!("{change:.MAX_CHANGE_CHARS$}");
        return Some(escape(&text).into_owned());
    }
    let (before, after) = tensor.sides()?;
    let text = format!(
        "{:.MAX_NAME_CHARS$} → {:.MAX_NAME_CHARS$}",
        before.dtype.name(),
        after.dtype.name()
    );
    Some(escape(&text).into_owned())
}
