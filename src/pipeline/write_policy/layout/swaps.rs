//! Refuses tensors that traded places. A map could describe that, and would bless a converter's bug.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::joins::Join;
use super::link::{Name, outline, tokenize};
use crate::error::{Error, Result};
use crate::names::{Parts, natural};
use crate::pipeline::gate;
use crate::pipeline::gate::swaps::Renaming;
use crate::policy::{Kind, Policy};
use crate::result::{Diff, Side};

const MEND_OR_MAP: &str = "mend the converter or, if that is meant, give the maps with --policy";

/// Fails on the renames that `--allow renamed` would not cover.
pub(super) fn refuse_in_renames(diff: &Diff) -> Result<()> {
    let mut policy = Policy::default();
    policy.allow.push(Kind::Renamed.into());
    for violation in gate::judge(diff, &[], &policy, Vec::new()).violations {
        if violation.rule == "swapped"
            && let Some(tensor) = &violation.tensor
            && let Some(evidence) = &violation.detail
        {
            let cause = format!("no policy is written, since {evidence}");
            return Err(Error::usage(cause, "otherwise mend the converter").of_tensor(tensor));
        }
    }
    Ok(())
}

/// Fails if the maps that were inferred lead a tensor to another's place. `given` is the comparison
/// through the user's own maps, which may do as they like.
pub(super) fn refuse_in_maps(mapped: &Diff, given: &Diff) -> Result<()> {
    let mapped_by_user: HashSet<&String> = given
        .tensors
        .iter()
        .flat_map(|tensor| &tensor.mapped_from)
        .collect();
    // Of a constant or a copy, where it came from is a guess.
    let certain = certain_sources(given);
    let mut renamings = Vec::new();
    for (index, tensor) in mapped.tensors.iter().enumerate() {
        for source in &tensor.mapped_from {
            if !mapped_by_user.contains(source) && certain.contains(source.as_str()) {
                renamings.push(Renaming {
                    tensor: index,
                    before: source,
                    after: &tensor.name,
                });
            }
        }
    }
    let Some((index, evidence)) = gate::swaps::among(&renamings).into_iter().min() else {
        return Ok(());
    };
    let cause = format!("no policy is written, since {evidence}");
    Err(Error::usage(cause, MEND_OR_MAP).of_tensor(&mapped.tensors[index].name))
}

/// The names of BEFORE's tensors whose norm no other has.
fn certain_sources(diff: &Diff) -> HashSet<&str> {
    let sides = diff
        .tensors
        .iter()
        .filter_map(|tensor| tensor.before.as_ref());
    with_own_norm(sides.map(|side| (side.name.as_str(), side)))
}

/// Fails if two layers join the same parts in different orders, or numbered parts are out of order.
pub(super) fn refuse_in_joins(joins: &[Join]) -> Result<()> {
    let mut first_of_kind = HashMap::<JoinKind, &Join>::default();
    for join in joins {
        let first = *first_of_kind.entry(JoinKind::of(join)).or_insert(join);
        let order = labels(join).join(", ");
        let cause = if is_misnumbered(join) {
            format!("its parts are in the order {order}")
        } else if orders_differ(join, first) {
            let name = &first.whole.side.name;
            let first_order = labels(first).join(", ");
            format!(
                "its parts are in the order {order}, and those of {name} in the order {first_order}"
            )
        } else {
            continue;
        };
        let cause = format!("no policy is written, since {cause}");
        return Err(Error::usage(cause, MEND_OR_MAP).of_tensor(&join.whole.side.name));
    }
    Ok(())
}

/// Whether parts that are named alike, such as experts, do not follow their numbers.
fn is_misnumbered(join: &Join) -> bool {
    let certain = certain_places(join);
    let mut last_of_kind = HashMap::default();
    for (place, part) in join.parts.iter().enumerate() {
        if certain.contains(&place)
            && let Some(last) = last_of_kind.insert(Parts::of(part.name).texts, part.name)
            && natural(last, part.name).is_gt()
        {
            return true;
        }
    }
    false
}

/// For two joins of one kind: whether some part is certainly in another place.
fn orders_differ(a: &Join, b: &Join) -> bool {
    let labels_of_a = labels(a);
    let labels_of_b = labels(b);
    let differs = |place: &usize| labels_of_a[*place] != labels_of_b[*place];
    certain_places(a).iter().any(differs) && certain_places(b).iter().any(differs)
}

/// What the same join has in common in every layer.
#[derive(PartialEq, Eq, Hash)]
struct JoinKind {
    whole: Name,
    sorted_labels: Vec<String>,
}

impl JoinKind {
    fn of(join: &Join) -> Self {
        let mut sorted_labels = labels(join);
        sorted_labels.sort();
        Self {
            whole: outline(&tokenize(join.whole.name)),
            sorted_labels,
        }
    }
}

/// Of equal parts, which comes first is a guess. These are the places of the others.
fn certain_places(join: &Join) -> HashSet<usize> {
    with_own_norm(join.parts.iter().map(|part| part.side).enumerate())
}

/// The keys of the tensors whose norm no other has.
fn with_own_norm<'a, K: Eq + Hash>(tensors: impl Iterator<Item = (K, &'a Side)>) -> HashSet<K> {
    let mut by_norm = HashMap::<_, Vec<K>>::default();
    for (key, side) in tensors {
        let norm = side.stats.as_ref().and_then(|stats| stats.l2);
        by_norm.entry(norm.map(f64::to_bits)).or_default().push(key);
    }
    by_norm
        .into_values()
        .filter(|keys| keys.len() == 1)
        .flatten()
        .collect()
}

/// The name of each part, from the first segment in which the parts differ: `q_proj.weight`.
fn labels(join: &Join) -> Vec<String> {
    let names: Vec<Vec<&str>> = join
        .parts
        .iter()
        .map(|part| part.name.split('.').collect())
        .collect();
    let is_shared = |&index: &usize| {
        names
            .iter()
            .all(|name| name.get(index) == names[0].get(index))
    };
    let shared = (0..names[0].len()).take_while(is_shared).count();
    names.iter().map(|name| name[shared..].join(".")).collect()
}
