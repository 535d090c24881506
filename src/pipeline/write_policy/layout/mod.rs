//! Finds how BEFORE's layout becomes AFTER's, as renames and maps.
//!
//! `cast` and `renames` settle the keys of the top level. `pairs`, `joins` and `lookalikes` then
//! turn what was proved of single tensors into a `link` each, and `fold` makes one map of a family's
//! links. A map stays only if the comparison through it is exact.

mod aligned;
mod cast;
mod fold;
mod joins;
mod link;
mod lookalikes;
mod pairs;
mod renames;
mod swaps;

use foldhash::HashSet;

use super::Job;
use crate::error::Result;
use crate::policy::{Commented, Map, Policy};
use crate::result::Diff;
use crate::text::plural;
use aligned::AlignedNames;
use joins::Join;
use link::Link;

pub(super) struct Layout {
    /// The user's policy, with the cast and the renames that were inferred.
    pub policy: Policy,
    pub rename_comment: Option<String>,
    /// The user's own, and then those that were proved.
    pub maps: Vec<Commented<Map>>,
    /// The comparison through all of these.
    pub diff: Diff,
}

pub(super) fn find(job: &Job) -> Result<Layout> {
    let mut policy = job.options.policy.clone();
    let mut diff = job.explained_diff(policy.clone())?;
    if let Some(cast) = cast::find(job, &policy, &diff)? {
        policy = cast.policy;
        diff = cast.diff;
    }
    swaps::refuse_in_renames(&diff)?;
    let mut rename_comment = None;
    if let Some(inferred) = renames::inferred(job, &diff) {
        policy.renames.extend(inferred.renames);
        let tensors = plural(inferred.tensors, "tensor");
        rename_comment = Some(format!("Inferred from the names of {tensors}."));
    }

    let names = AlignedNames::under(job, &policy)?;
    let joins = joins::find(&diff, &names);
    swaps::refuse_in_joins(&joins)?;
    let mut links = pairs::links(&diff, &names);
    links.extend(joins.iter().filter_map(Join::link));
    if !job.options.no_renames {
        links.extend(lookalikes::links(job, &policy, &diff, &links, &names)?);
    }

    let mut maps = fold::maps(&links, &names);
    if !maps.is_empty() || rename_comment.is_some() {
        let mapped = job.diff(with_maps(&policy, &maps))?;
        swaps::refuse_in_maps(&mapped, &diff)?;
        diff = mapped;
    }
    // A factor that fits within rounding need not give every element exactly.
    if retract_inexact(&mut links, &diff) {
        maps = fold::maps(&links, &names);
        diff = job.diff(with_maps(&policy, &maps))?;
    }

    let given = policy.maps.iter().map(|map| Commented {
        comment: "As it was given.".to_owned(),
        entry: map.clone(),
    });
    Ok(Layout {
        maps: given.chain(maps).collect(),
        policy,
        rename_comment,
        diff,
    })
}

fn with_maps(policy: &Policy, maps: &[Commented<Map>]) -> Policy {
    let mut policy = policy.clone();
    policy.maps.extend(maps.iter().map(|map| map.entry.clone()));
    policy
}

/// Takes back the steps of each link whose tensors `diff` shows to differ, and tells if there was one.
fn retract_inexact(links: &mut Vec<Link>, diff: &Diff) -> bool {
    let inexact: HashSet<&str> = diff
        .tensors
        .iter()
        .filter(|tensor| tensor.moved())
        .map(|tensor| tensor.name.as_str())
        .collect();
    let mut is_any_retracted = false;
    for link in std::mem::take(links) {
        let differs = link
            .results
            .iter()
            .any(|name| inexact.contains(name.as_str()));
        if differs && !link.is_rename() {
            is_any_retracted = true;
            links.extend(link.into_rename());
        } else {
            links.push(link);
        }
    }
    is_any_retracted
}
