//! The links of tensors that have another name and another layout, such as `c_fc` and a transposed `fc1`.
//!
//! Neither their names nor their values pair them. Their statistics shortlist them, and a
//! comparison of just those has to prove the rest.

use foldhash::{HashMap, HashSet};

use super::aligned::AlignedNames;
use super::link::Link;
use super::pairs::{self, Causes};
use crate::error::Result;
use crate::names::{Which, literal};
use crate::pipeline::write_policy::Job;
use crate::policy::{Map, Policy};
use crate::result::{Diff, Side, TensorDiff};

/// `known` are the links that were found so far.
pub(super) fn links(
    job: &Job,
    policy: &Policy,
    diff: &Diff,
    known: &[Link],
    names: &AlignedNames,
) -> Result<Vec<Link>> {
    let guesses = guesses(diff, known, names);
    if guesses.is_empty() {
        return Ok(Vec::new());
    }
    let mut trial = policy.clone();
    trial.only.clear();
    for (stored_name, guess) in &guesses {
        trial.only.push(literal(stored_name).parse()?);
        trial.maps.push(Map {
            from: vec![literal(guess.from)],
            to: vec![literal(guess.to)],
            ..Map::default()
        });
    }
    let tried = job.explained_diff(trial)?;

    let causes = Causes::of(&tried);
    let mut links = Vec::new();
    for tensor in &tried.tensors {
        if let Some(guess) = guesses.get(tensor.name.as_str())
            && let Some(link) = pairs::link(guess.from, guess.to, tensor, &causes)
        {
            let is_equal = tensor.has_figures() && !tensor.moved();
            if is_equal || !link.is_rename() {
                links.push(link);
            }
        }
    }
    Ok(links)
}

/// The aligned names of a removed and an added tensor that may be one.
struct Guess<'a> {
    from: &'a str,
    to: &'a str,
}

/// By AFTER's stored name. Where several tensors look alike, none is guessed at.
fn guesses<'a>(
    diff: &'a Diff,
    known: &[Link],
    names: &'a AlignedNames,
) -> HashMap<&'a str, Guess<'a>> {
    let linked: HashSet<&String> = known.iter().flat_map(|link| &link.results).collect();
    let mut alike = HashMap::<Looks, Vec<&TensorDiff>>::default();
    for tensor in &diff.tensors {
        if tensor.sides().is_none()
            && !linked.contains(&tensor.name)
            && let Some(looks) = tensor.latest().and_then(Looks::of)
        {
            alike.entry(looks).or_default().push(tensor);
        }
    }

    let mut guesses = HashMap::default();
    for mut tensors in alike.into_values() {
        tensors.sort_by_key(|tensor| tensor.after.is_some());
        if let [removed, added] = tensors[..]
            && let Some(from) = names
                .of(removed, Which::Before)
                .filter(|name| !name.is_empty())
            && let Some(to) = names
                .of(added, Which::After)
                .filter(|name| !name.is_empty())
        {
            guesses.insert(added.name.as_str(), Guess { from, to });
        }
    }
    guesses
}

/// What no order of a tensor's values changes. Floats are kept as their bits.
#[derive(PartialEq, Eq, Hash)]
struct Looks {
    elements: u64,
    zeros: u64,
    min: u64,
    max: u64,
    /// As `f32`, since the last digits of a sum depend on the order of its terms.
    norm: u32,
}

impl Looks {
    fn of(side: &Side) -> Option<Self> {
        let stats = side.stats.as_ref().filter(|stats| !stats.is_constant())?;
        Some(Self {
            elements: side.elements(),
            zeros: stats.zeros,
            min: stats.min?.to_bits(),
            max: stats.max?.to_bits(),
            norm: (stats.l2? as f32).to_bits(),
        })
    }
}
