//! Settles which tensors the report lists.
//!
//! `select` chose what to read. Since then, a rename by content may have given a tensor a second
//! name for `--only` and `--ignore` to match, so only now is the choice final.

use foldhash::HashSet;

use super::measure::Measured;
use super::select::count_matches;
use crate::error::Result;
use crate::names::{Names, sort_by_name};
use crate::policy::{Matcher, Policy};
use crate::result::{PatternMatch, Status};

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

    let matcher = Matcher::new(policy);
    measured.retain(|tensor| matcher.selects(tensor.tensors.names()));
    make_names_unique(&mut measured);
    sort_by_name(&mut measured, |tensor| &tensor.diff.name);
    Ok(Listing {
        ignored: all_names.len() - measured.len(),
        tensors: measured,
        patterns,
    })
}

/// A row goes by AFTER's name, and a removed tensor by BEFORE's. After a rename, another tensor may
/// have that name in AFTER. The removed one is then marked, so that a name stands for one row.
fn make_names_unique(listed: &mut [Measured]) {
    let is_removed = |tensor: &Measured| tensor.diff.status == Status::Removed;
    if !listed.iter().any(is_removed) {
        return;
    }
    let in_after: HashSet<&str> = listed
        .iter()
        .filter_map(|tensor| tensor.tensors.names().after)
        .collect();
    let mut taken: HashSet<String> = listed
        .iter()
        .map(|tensor| tensor.diff.name.clone())
        .collect();
    for tensor in listed {
        if is_removed(tensor) && in_after.contains(tensor.diff.name.as_str()) {
            while !taken.insert(tensor.diff.name.clone()) {
                tensor.diff.name.push_str(" (BEFORE)");
            }
        }
    }
}
