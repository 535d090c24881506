//! Turns a comparison into rules: one for all the tensors that get the same treatment.

mod limits;
mod patterns;
mod round;
mod treatment;

use crate::catalog::Dtype;
use crate::error::Result;
use crate::policy::{Commented, Kind, Rule};
use crate::result::{Diff, Status, TensorDiff};
use crate::text::plural;
use treatment::{Treatment, Values};

/// A tensor of zeros is at this `rel_l2` from any other.
const DRIFT_OF_ZEROS: f64 = 1.0;

/// # Errors
/// If a tensor passes only with a check switched off.
pub(super) fn write(
    diff: &Diff,
    cast: Option<&Dtype>,
    headroom: f64,
) -> Result<Vec<Commented<Rule>>> {
    let groups = groups(&diff.tensors, cast, headroom)?;
    let members: Vec<&[usize]> = groups.iter().map(|group| &group.members[..]).collect();
    let patterns = match &groups[..] {
        // No allowance reaches a stray tensor this way, and it fails as added.
        [only] if only.treatment.values == Values::Frozen => vec![vec!["*".parse()?]],
        _ => patterns::of_groups(&diff.tensors, &members)?,
    };

    let mut rules = Vec::new();
    for (group, patterns) in groups.iter().zip(patterns) {
        if let Some(rule) = group.treatment.rule(patterns) {
            rules.push(Commented {
                comment: group.comment(&diff.tensors),
                entry: rule,
            });
        }
    }
    Ok(rules)
}

/// A line for the heading, if both sides have tensors without a partner. They may be the same
/// weights in a layout that was not proved, and their allowances would then pass any port.
pub(super) fn caution(diff: &Diff) -> Option<String> {
    let unpaired = |status| {
        let tensors = diff.tensors.iter();
        tensors
            .filter(|tensor| tensor.status == status && tensor.tied_to.is_none())
            .count()
    };
    let removed = unpaired(Status::Removed);
    let added = unpaired(Status::Added);
    if removed == 0 || added == 0 {
        return None;
    }
    Some(format!(
        "CAUTION: {removed} removed and {added} added tensors go unchecked. Map any that belong together."
    ))
}

/// The tensors that get one treatment.
struct Group {
    treatment: Treatment,
    /// Indices into the diff's tensors.
    members: Vec<usize>,
}

/// In the order of the file: what is frozen, the limits from the tightest up, and then what is unchecked.
fn groups(tensors: &[TensorDiff], cast: Option<&Dtype>, headroom: f64) -> Result<Vec<Group>> {
    let mut treatments: Vec<Treatment> = tensors
        .iter()
        .map(|tensor| Treatment::of(tensor, cast))
        .collect::<Result<_>>()?;
    limits::share_within_families(tensors, &mut treatments, headroom)?;

    let mut order: Vec<usize> = (0..tensors.len()).collect();
    order.sort_by(|&one, &other| treatments[one].order(&treatments[other]));
    let alike = order.chunk_by(|&one, &other| treatments[one] == treatments[other]);
    let group = |members: &[usize]| Group {
        treatment: treatments[members[0]].clone(),
        members: members.to_vec(),
    };
    Ok(alike.map(group).collect())
}

impl Group {
    /// What was measured.
    fn comment(&self, tensors: &[TensorDiff]) -> String {
        let members: Vec<&TensorDiff> = self.members.iter().map(|&index| &tensors[index]).collect();
        let mut facts = Vec::new();
        for &kind in &self.treatment.allowed {
            facts.push(difference(kind, &members));
        }
        let values = match self.treatment.values {
            Values::Frozen => "unchanged",
            Values::Equal => "equal where compared",
            Values::Within(_) => &drift(&members),
            Values::Counter => "an integer counter that moved, so any value passes",
            Values::FromZeros => {
                "all zeros before, so drift is undefined and any finite values pass"
            }
            Values::Undefined => "changed, with no drift that can be measured, so any values pass",
            Values::Tied => "equal to a tensor that both sides have",
            Values::Unpaired => "so no values are compared",
        };
        facts.push(values.to_owned());
        let mut comment = format!("{}: {}.", plural(members.len(), "tensor"), facts.join(", "));
        if matches!(self.treatment.values, Values::Within(limit) if limit >= DRIFT_OF_ZEROS) {
            comment += " CAUTION: even zeros pass this limit.";
        }
        comment
    }
}

fn difference(kind: Kind, members: &[&TensorDiff]) -> String {
    let change = |tensor: &&TensorDiff| {
        let (before, after) = tensor.sides()?;
        match kind {
            Kind::Reshaped => Some(format!("{:?} to {:?}", before.shape, after.shape)),
            Kind::Retyped => Some(format!("{} to {}", before.dtype, after.dtype)),
            _ => None,
        }
    };
    let first = change(&members[0]);
    if members.iter().all(|tensor| change(tensor) == first)
        && let Some(change) = first
    {
        return change;
    }
    match kind {
        Kind::Added => "only in AFTER",
        Kind::Removed => "only in BEFORE",
        Kind::Tied => "on one side only",
        other => other.name(),
    }
    .to_owned()
}

fn drift(members: &[&TensorDiff]) -> String {
    let drifts = members.iter().filter_map(|tensor| tensor.highest_rel_l2());
    let least = round::figure(drifts.clone().fold(f64::INFINITY, f64::min));
    let most = round::figure(drifts.fold(0.0, f64::max));
    if least == most {
        format!("moved by {most}")
    } else {
        format!("moved by {least} to {most}")
    }
}
