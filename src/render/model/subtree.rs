//! Finds the subtrees in which every tensor shares a fate.

use foldhash::HashMap;

use crate::result::{Diff, Side, TensorDiff};

/// Modules are looked for this deep into a name.
const MAX_DEPTH: usize = 24;

fn modules(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices(['.', '/'])
        .take(MAX_DEPTH)
        .map(|(at, _)| &name[..=at])
}

/// Sorts `chosen` into the widest modules, with their separator, that hold several of them and
/// nothing else on that side; and the rest.
pub(super) fn whole<'a>(
    diff: &'a Diff,
    chosen: &[usize],
    side: fn(&TensorDiff) -> &Option<Side>,
) -> (Vec<(&'a str, Vec<usize>)>, Vec<usize>) {
    let name = |at: usize| side(&diff.tensors[at]).as_ref().map(|side| &*side.name);
    let mut sizes = HashMap::<&str, usize>::default();
    chosen
        .iter()
        .filter_map(|&at| name(at))
        .flat_map(modules)
        .for_each(|module| *sizes.entry(module).or_default() += 1);
    if !sizes.is_empty() {
        let others = (0..diff.tensors.len()).filter(|at| chosen.binary_search(at).is_err());
        others.filter_map(name).for_each(|name| {
            _ = modules(name).try_for_each(|module| sizes.get_mut(module).map(|size| *size = 0))
        });
    }
    let (mut subtrees, mut places, mut rest) = (
        Vec::<(&str, Vec<usize>)>::new(),
        HashMap::default(),
        Vec::new(),
    );
    for &at in chosen {
        let Some(module) = name(at).and_then(|name| modules(name).find(|module| sizes[module] > 1))
        else {
            rest.push(at);
            continue;
        };
        let place = *places.entry(module).or_insert(subtrees.len());
        if place == subtrees.len() {
            subtrees.push((module, Vec::new()));
        }
        subtrees[place].1.push(at);
    }
    // Down to the deepest module that holds them all, which says more.
    for (module, members) in &mut subtrees {
        let inner = name(members[0])
            .into_iter()
            .flat_map(modules)
            .filter(|inner| inner.len() >= module.len());
        *module = inner
            .take_while(|inner| sizes[inner] == members.len())
            .last()
            .unwrap_or(module);
    }
    (subtrees, rest)
}
