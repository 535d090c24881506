//! A checkpoint's names as a tree, with like layers folded and single-child paths joined.

use std::mem;
use std::ops::Range;

use foldhash::HashMap;

use super::families::fold_if_brief;
use super::pooled::PooledStats;
use crate::names::{Family, FoldItem};
use crate::render::style::Detail;
use crate::result::InspectedTensor;

/// The rest of a deeper name is one label.
const MAX_DEPTH: usize = 16;

/// The index of the node that has no label, and holds all the others.
const ROOT: usize = 0;

pub struct Tree<'a> {
    /// Nodes refer to their children by an index into this.
    nodes: Vec<Node>,
    /// Each family's pattern, of which the nodes' labels are parts.
    patterns: Vec<String>,
    tensors: &'a [InspectedTensor],
}

/// A module or a family of tensors. A name can be a tensor's and a module's at once.
#[derive(Default)]
pub struct Node {
    /// The tensors whose names end here, by their index in the checkpoint.
    pub members: Vec<usize>,
    /// How many tensors end here or below, and how many elements they have.
    pub tensors: usize,
    pub elements: u64,
    children: Vec<usize>,
    /// The index of a pattern that passes through this node, and the bytes of it that name the node.
    pattern: usize,
    label: Range<usize>,
}

impl<'a> Tree<'a> {
    pub fn new(tensors: &'a [InspectedTensor], detail: Detail) -> Self {
        let items = tensors.iter().enumerate().map(|(index, tensor)| FoldItem {
            index,
            name: &tensor.name,
            key: (&tensor.dtype, &tensor.shape),
        });
        let families = fold_if_brief(items, detail);
        let patterns: Vec<String> = families.iter().map(Family::pattern).collect();
        let mut nodes = nodes(tensors, families, &patterns);
        join_single_children(&mut nodes);
        Self {
            nodes,
            patterns,
            tensors,
        }
    }

    pub fn root(&self) -> &Node {
        &self.nodes[ROOT]
    }

    /// One segment of a pattern, or several where modules have nothing else in them.
    pub fn label(&self, node: &Node) -> &str {
        &self.patterns[node.pattern][node.label.clone()]
    }

    pub fn children(&self, node: &Node) -> impl Iterator<Item = &Node> {
        node.children.iter().map(|&child| &self.nodes[child])
    }

    /// A tensor that ends at `node`, which has the dtype and shape of all that do.
    pub fn first_member(&self, node: &Node) -> Option<&InspectedTensor> {
        node.members.first().map(|&index| &self.tensors[index])
    }

    /// The statistics of the tensors that end at `node`, if their values were read.
    pub fn stats(&self, node: &Node) -> Option<PooledStats> {
        PooledStats::of(node.members.iter().map(|&index| &self.tensors[index]))
    }
}

/// The root, and a node for each segment of the patterns. A parent comes before its children.
fn nodes(tensors: &[InspectedTensor], families: Vec<Family>, patterns: &[String]) -> Vec<Node> {
    let mut nodes = vec![Node::default()];
    let mut child_by_segment = HashMap::<(usize, &str), usize>::default();
    for (pattern, family) in families.into_iter().enumerate() {
        let elements = total_elements(tensors, &family);
        let mut parent = ROOT;
        let mut offset = 0;
        for segment in patterns[pattern].splitn(MAX_DEPTH, '.') {
            let label = offset..offset + segment.len();
            offset = label.end + ".".len();

            let child = *child_by_segment
                .entry((parent, segment))
                .or_insert(nodes.len());
            if child == nodes.len() {
                nodes.push(Node {
                    pattern,
                    label,
                    ..Node::default()
                });
                nodes[parent].children.push(child);
            }
            let node = &mut nodes[child];
            node.tensors += family.members.len();
            node.elements = node.elements.saturating_add(elements);
            parent = child;
        }
        nodes[parent].members = family.members;
    }
    nodes
}

fn total_elements(tensors: &[InspectedTensor], family: &Family) -> u64 {
    let shape = &tensors[family.members[0]].shape;
    let count = family.members.len() as u64;
    shape.iter().copied().fold(count, u64::saturating_mul)
}

/// A module with one child, and no tensor of its own, becomes that child under both labels.
fn join_single_children(nodes: &mut [Node]) {
    for index in ROOT + 1..nodes.len() {
        while nodes[index].members.is_empty()
            && let [only] = nodes[index].children[..]
        {
            let mut child = mem::take(&mut nodes[only]);
            // The child's pattern passes through the module, so it has both labels in a row.
            child.label.start = nodes[index].label.start;
            nodes[index] = child;
        }
    }
}
