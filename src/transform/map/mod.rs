//! Views BEFORE through the policy's maps.
//!
//! `sources` finds the tensors that each map takes, `steps` leads from those to the tensors that it
//! gives, and `piece` is a tensor on the way.

mod piece;
mod sources;
mod steps;

use foldhash::HashMap;

use super::Sides;
use crate::checkpoint::{Checkpoint, Tensor};
use crate::error::{Error, Result};
use crate::policy::{CheckedMap, Map};
use crate::text::some_of;
use steps::Steps;

/// The maps may give this many tensors more than the two sides have. It bounds the memory that a
/// short policy can ask for.
const MAX_SURPLUS_TENSORS: usize = 200_000;
/// How many of a tensor's sources a message names.
const MAX_NAMED: usize = 3;

pub(super) struct Mapping {
    pub before: Checkpoint,
    /// For each map, how many tensors it gave.
    pub tensors_given: Vec<usize>,
}

/// Replaces the tensors that any map takes by those that the maps give. Every map sees BEFORE as it
/// is here, and none sees another's result.
pub(super) fn apply(sides: &Sides, maps: &[Map]) -> Result<Mapping> {
    if maps.is_empty() {
        return Ok(Mapping {
            before: sides.before.clone(),
            tensors_given: Vec::new(),
        });
    }
    let maps: Vec<CheckedMap> = maps.iter().map(Map::check).collect::<Result<_>>()?;
    let found = sources::find(&sides.before, &maps);
    let mut result = Gathered::of(found.untouched);
    let in_both_sides = sides.before.tensors().count() + sides.after.tensors().count();
    let mut room = in_both_sides + MAX_SURPLUS_TENSORS;

    let mut tensors_given = Vec::new();
    for (map, matches) in maps.iter().zip(found.by_map) {
        let blame = |error| map.written.blame(error);
        let mut count = 0;
        for group in matches.into_groups(map, &sides.before).map_err(blame)? {
            let steps = Steps {
                map,
                after: &sides.after,
                room,
            };
            for tensor in steps.run(&group).map_err(blame)? {
                result.add(tensor).map_err(blame)?;
                count += 1;
                room -= 1;
            }
        }
        tensors_given.push(count);
    }
    Ok(Mapping {
        before: sides.before.with_tensors(result.tensors)?,
        tensors_given,
    })
}

/// The tensors of the new BEFORE, whose names are distinct.
struct Gathered {
    tensors: Vec<Tensor>,
    index_of_name: HashMap<String, usize>,
}

impl Gathered {
    fn of(tensors: Vec<Tensor>) -> Self {
        let names = tensors.iter().map(|tensor| tensor.name().to_owned());
        Self {
            index_of_name: names.zip(0..).collect(),
            tensors,
        }
    }

    fn add(&mut self, tensor: Tensor) -> Result<()> {
        let name = tensor.name();
        if let Some(&index) = self.index_of_name.get(name) {
            let sources = some_of(tensor.history.sources(), MAX_NAMED);
            let clash = match self.tensors[index].history.sources() {
                [] => "which BEFORE has already".to_owned(),
                others => format!("which is also made of {}", some_of(others, MAX_NAMED)),
            };
            let cause = format!("this map makes {sources} into \"{name}\", {clash}");
            let advice = "give each tensor a name of its own, and keep every {word} of from in to";
            return Err(Error::usage(cause, advice));
        }
        self.index_of_name
            .insert(name.to_owned(), self.tensors.len());
        self.tensors.push(tensor);
        Ok(())
    }
}
