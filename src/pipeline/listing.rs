//! Settles which tensors the report lists.
//!
//! `select` chose what to read. Since then, a rename by content may have given a tensor a second
//! name for `--only` and `--ignore` to match, so only now is the choice final.

use super::measure::Measured;
use super::select::count_matches;
use crate::error::Result;
use crate::names::{Names, sort_by_name};
use crate::policy::Policy;
use crate::result::PatternMatch;

pub(super) struct Listing<'a> {
    /// In the report's order.
    pub tensors: Vec<Measured<'a>>,
    /// How many tensors were filtered out.
    pub ignored: usize,
    pub patterns: Vec<PatternMatch>,
}

/// `unread` are the names of the tensors that were not even measured.
pub(super) fn list<'a>(
    mut measured: Vec<Measured<'a>>,
    unread: Vec<Names<'a>>,
    policy: &Policy,
) -> Result<Listing<'a>> {
    let read = measured.iter().map(|tensor| tensor.tensors.names());
    let all_names: Vec<Names> = read.chain(unread).collect();
    let patterns = count_matches(policy, &all_names)?;

    measured.retain(|tensor| policy.selects(tensor.tensors.names()));
    sort_by_name(&mut measured, |tensor| &tensor.diff.name);
    Ok(Listing {
        ignored: all_names.len() - measured.len(),
        tensors: measured,
        patterns,
    })
}
