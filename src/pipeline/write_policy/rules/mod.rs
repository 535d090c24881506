//! Turns a comparison into rules: one for all the tensors that get the same treatment.

mod patterns;
mod round;
mod treatment;

use foldhash::HashMap;

use super::PolicyOptions;
use crate::error::Result;
use crate::names::Parts;
use crate::policy::{Commented, Kind, Rule};
use crate::result::{Diff, TensorDiff};
use crate::text::plural;
use treatment::{Treatment, Values};

/// # Errors
/// If a tensor passes only with a check switched off.
pub(super) fn write(diff: &Diff, options: &PolicyOptions) -> Result<Vec<Commented<Rule>>> {
    let groups = groups(&diff.tensors, options)?;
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

/// The tensors that get one treatment.
struct Group {
    treatment: Treatment,
    /// Indices into the diff's tensors.
    members: Vec<usize>,
}

/// In the order of the file: what is frozen, the limits from the tightest up, and then what is unchecked.
fn groups(tensors: &[TensorDiff], options: &PolicyOptions) -> Result<Vec<Group>> {
    let cast = options.common.policy.cast.as_ref();
    let mut treatments: Vec<Treatment> = tensors
        .iter()
        .map(|tensor| Treatment::of(tensor, cast))
        .collect::<Result<_>>()?;

    let mut worst_in_family = HashMap::<Vec<&str>, f64>::default();
    for (tensor, treatment) in tensors.iter().zip(&treatments) {
        if let Values::Within(drift) = treatment.values {
            let worst = worst_in_family
                .entry(Parts::of(&tensor.name).texts)
                .or_default();
            *worst = worst.max(drift);
        }
    }
    for (tensor, treatment) in tensors.iter().zip(&mut treatments) {
        if let Values::Within(limit) = &mut treatment.values {
            let worst = worst_in_family[&Parts::of(&tensor.name).texts];
            *limit = round::limit(worst * options.headroom)
                .map_err(|error| error.of_tensor(&tensor.name))?;
        }
    }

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
        format!("{}: {}.", plural(members.len(), "tensor"), facts.join(", "))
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
    let drifts = members
        .iter()
        .filter_map(|tensor| tensor.delta.as_ref()?.rel_l2);
    let least = round::figure(drifts.clone().fold(f64::INFINITY, f64::min));
    let most = round::figure(drifts.fold(0.0, f64::max));
    if least == most {
        format!("moved by {most}")
    } else {
        format!("moved by {least} to {most}")
    }
}
