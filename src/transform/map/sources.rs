//! Finds the tensors that each map takes, and groups those that are joined into one.

use std::collections::BTreeMap;

use crate::checkpoint::{Checkpoint, Tensor, TensorRef};
use crate::error::{Error, Result};
use crate::names::{Bindings, Names, PatternSet, Template, nearest_names};
use crate::policy::CheckedMap;

/// BEFORE's tensors, by what becomes of them.
pub(super) struct Found<'a> {
    pub by_map: Vec<Matches<'a>>,
    /// Those that no map takes.
    pub untouched: Vec<Tensor>,
}

/// What one map's `from` matched: for each text of its words, a place for each of its names.
#[derive(Default)]
pub(super) struct Matches<'a>(BTreeMap<Bindings, Vec<Option<TensorRef<'a>>>>);

/// The tensors that one run of a map's steps joins.
pub(super) struct Group<'a> {
    /// The text of each word but the stacked one.
    pub bindings: Bindings,
    /// What is stacked, in order, or one entry if nothing is. Each has a tensor for each name of `from`.
    pub layers: Vec<Vec<TensorRef<'a>>>,
}

/// One name of one map's `from`.
struct Slot<'m> {
    template: &'m Template,
    map: usize,
    place: usize,
}

pub(super) fn find<'a>(before: &'a Checkpoint, maps: &[CheckedMap]) -> Found<'a> {
    let mut slots = Vec::new();
    for (map, checked) in maps.iter().enumerate() {
        for (place, template) in checked.from.iter().enumerate() {
            slots.push(Slot {
                template,
                map,
                place,
            });
        }
    }
    let outlines = PatternSet::new(slots.iter().map(|slot| slot.template.outline()));

    let mut found = Found {
        by_map: maps.iter().map(|_| Matches::default()).collect(),
        untouched: Vec::new(),
    };
    for tensor in before.tensors() {
        let name = tensor.descriptor.name();
        let mut is_taken = false;
        for index in outlines.matching(Names::single(name)) {
            let slot = &slots[index];
            if let Some(bindings) = slot.template.bind(name) {
                let places = found.by_map[slot.map].0.entry(bindings);
                let places = places.or_insert_with(|| vec![None; maps[slot.map].from.len()]);
                places[slot.place] = Some(tensor);
                is_taken = true;
            }
        }
        if !is_taken {
            found.untouched.push(tensor.to_tensor());
        }
    }
    found
}

impl<'a> Matches<'a> {
    /// # Errors
    /// If nothing matched, or a tensor is missing from a group.
    pub fn into_groups(self, map: &CheckedMap, before: &Checkpoint) -> Result<Vec<Group<'a>>> {
        if self.0.is_empty() {
            return Err(matches_nothing(&map.from[0], before));
        }
        let mut layers_of = BTreeMap::<Bindings, Vec<Layer>>::new();
        for (mut bindings, places) in self.0 {
            let tensors = all_present(places, &bindings, map)?;
            let mut number = 0;
            if let Some(word) = &map.written.stack {
                let text = bindings.remove(word).expect("from has the stacked word");
                number = parse_number(&text, word, tensors[0])?;
            }
            layers_of
                .entry(bindings)
                .or_default()
                .push(Layer { number, tensors });
        }

        let mut groups = Vec::new();
        for (bindings, mut layers) in layers_of {
            layers.sort_by_key(|layer| layer.number);
            check_consecutive(&layers)?;
            let layers = layers.into_iter().map(|layer| layer.tensors).collect();
            groups.push(Group { bindings, layers });
        }
        Ok(groups)
    }
}

/// One index of a stack.
struct Layer<'a> {
    number: u64,
    tensors: Vec<TensorRef<'a>>,
}

fn all_present<'a>(
    places: Vec<Option<TensorRef<'a>>>,
    bindings: &Bindings,
    map: &CheckedMap,
) -> Result<Vec<TensorRef<'a>>> {
    let present: Vec<TensorRef> = places.iter().flatten().copied().collect();
    if let Some(place) = places.iter().position(Option::is_none) {
        let missing = map.from[place].fill(bindings);
        let cause = format!("BEFORE has no \"{missing}\" to join it with");
        let error = Error::usage(cause, "check the names in from");
        return Err(error.of_tensor(present[0].descriptor.name()));
    }
    Ok(present)
}

fn parse_number(text: &str, word: &str, tensor: TensorRef) -> Result<u64> {
    text.parse().map_err(|_| {
        let cause = format!("{{{word}}} is \"{text}\" here, and stack needs a number");
        let error = Error::usage(cause, "make from narrower, or rename this tensor");
        error.of_tensor(tensor.descriptor.name())
    })
}

fn check_consecutive(layers: &[Layer]) -> Result<()> {
    for (earlier, later) in layers.iter().zip(&layers[1..]) {
        let cause = match later.number - earlier.number {
            1 => continue,
            0 => format!("the stack has the number {} twice", later.number),
            _ => format!(
                "the stack lacks number {}, which comes before this",
                earlier.number + 1
            ),
        };
        let error = Error::usage(cause, "check that BEFORE is complete");
        return Err(error.of_tensor(later.tensors[0].descriptor.name()));
    }
    Ok(())
}

fn matches_nothing(from: &Template, before: &Checkpoint) -> Error {
    let names = before.tensors().map(|tensor| tensor.descriptor.name());
    let nearest = nearest_names(from.outline(), names.collect());
    Error::usage(
        format!("the map from \"{from}\" matches no tensor of BEFORE"),
        format!("from must match a whole name, after any rename; the nearest are {nearest}"),
    )
}
