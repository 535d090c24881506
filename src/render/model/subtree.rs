//! Finds the modules that hold nothing but chosen tensors, so that each can be shown as one row.

use foldhash::HashMap;

use crate::names::Which;
use crate::render::group::group_by;
use crate::result::{Diff, Side, TensorDiff};

/// Modules are looked for this deep into a name.
const MAX_DEPTH: usize = 24;

/// A module that holds several of the chosen tensors, and nothing else.
pub(super) struct Subtree<'a> {
    /// With its last separator: `vision_tower.encoder.`.
    pub module: &'a str,
    /// Indices into `Diff::tensors`.
    pub members: Vec<usize>,
    pub elements: u64,
}

/// The chosen tensors, sorted into subtrees and the rest.
pub(super) struct Partition<'a> {
    pub subtrees: Vec<Subtree<'a>>,
    pub rest: Vec<usize>,
}

/// Sorts `chosen`, which must be in rising order, into the widest subtrees on one side.
pub(super) fn partition<'a>(diff: &'a Diff, chosen: &[usize], which: Which) -> Partition<'a> {
    let modules = Modules::new(diff, chosen, which);
    let mut subtrees = Vec::new();
    let mut rest = Vec::new();
    for group in group_by(chosen.iter().copied(), |&index| modules.widest(index)) {
        match group.key {
            Some(widest) => subtrees.push(Subtree {
                module: modules.deepest(widest, &group.members),
                elements: total_elements(diff, &group.members, which),
                members: group.members,
            }),
            None => rest = group.members,
        }
    }
    Partition { subtrees, rest }
}

fn total_elements(diff: &Diff, members: &[usize], which: Which) -> u64 {
    members
        .iter()
        .filter_map(|&index| diff.tensors[index].side(which))
        .map(Side::elements)
        .fold(0, u64::saturating_add)
}

/// The modules of the chosen tensors.
struct Modules<'a> {
    diff: &'a Diff,
    which: Which,
    /// How many chosen tensors each module holds; 0 if it holds any other tensor too.
    sizes: HashMap<&'a str, usize>,
}

impl<'a> Modules<'a> {
    fn new(diff: &'a Diff, chosen: &[usize], which: Which) -> Self {
        let mut sizes = HashMap::default();
        for &index in chosen {
            for module in modules_of(&diff.tensors[index], which) {
                *sizes.entry(module).or_default() += 1;
            }
        }
        let mut modules = Self { diff, which, sizes };
        if !modules.sizes.is_empty() {
            modules.rule_out_mixed(chosen);
        }
        modules
    }

    fn rule_out_mixed(&mut self, chosen: &[usize]) {
        for (index, tensor) in self.diff.tensors.iter().enumerate() {
            if chosen.binary_search(&index).is_ok() {
                continue;
            }
            for module in modules_of(tensor, self.which) {
                // If this module has no chosen tensor, neither has any within it.
                let Some(size) = self.sizes.get_mut(module) else {
                    break;
                };
                *size = 0;
            }
        }
    }

    /// The widest subtree around a chosen tensor.
    fn widest(&self, index: usize) -> Option<&'a str> {
        modules_of(&self.diff.tensors[index], self.which).find(|module| self.sizes[module] > 1)
    }

    /// The deepest module that still holds all the `members` of `widest`, which says more.
    fn deepest(&self, widest: &'a str, members: &[usize]) -> &'a str {
        modules_of(&self.diff.tensors[members[0]], self.which)
            .skip_while(|module| module.len() < widest.len())
            .take_while(|module| self.sizes[module] == members.len())
            .last()
            .unwrap_or(widest)
    }
}

/// The modules around a tensor, outermost first: `a.` and `a.b.` for `a.b.weight`.
fn modules_of(tensor: &TensorDiff, which: Which) -> impl Iterator<Item = &str> {
    let name = tensor.side(which).map_or("", |side| &side.name);
    name.match_indices(['.', '/'])
        .take(MAX_DEPTH)
        .map(|(offset, _)| &name[..=offset])
}
