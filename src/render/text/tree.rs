//! A checkpoint's names as a tree, with like layers folded and single-child paths joined.

use std::io;

use foldhash::HashMap;

use super::canvas::{BOLD, CYAN, Canvas, DIM, PLAIN, RED};
use crate::names::{Family, fold};
use crate::render::model::numbers;
use crate::result::{InspectedTensor, Stats};
use crate::text::plural;

/// The rest of a deeper name is one label.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
struct Node<'a> {
    label: &'a str,
    children: Vec<usize>,
    /// The tensors that end here. A name can be a tensor's and a module's at once.
    members: &'a [usize],
    tensors: usize,
    elements: u64,
}

struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    tensors: &'a [InspectedTensor],
}

pub(super) fn write(
    canvas: &mut Canvas,
    tensors: &[InspectedTensor],
    folded: bool,
) -> io::Result<()> {
    let items = tensors
        .iter()
        .enumerate()
        .map(|(at, tensor)| (at, &*tensor.name, (&tensor.dtype, &tensor.shape)));
    let families = if folded {
        fold(items)
    } else {
        items
            .map(|(at, name, _)| Family::single(at, name))
            .collect()
    };
    let patterns: Vec<String> = families.iter().map(Family::pattern).collect();
    let (mut nodes, mut edges) = (vec![Node::default()], HashMap::default());
    for (family, pattern) in families.iter().zip(&patterns) {
        let elements = tensors[family.members[0]]
            .shape
            .iter()
            .fold(family.members.len() as u64, |product, &len| {
                product.saturating_mul(len)
            });
        let mut at = 0;
        for label in pattern.splitn(MAX_DEPTH, '.') {
            let parent = at;
            at = *edges.entry((parent, label)).or_insert(nodes.len());
            if at == nodes.len() {
                nodes.push(Node {
                    label,
                    ..Node::default()
                });
                nodes[parent].children.push(at);
            }
            nodes[at].tensors += family.members.len();
            nodes[at].elements = nodes[at].elements.saturating_add(elements);
        }
        nodes[at].members = &family.members;
    }
    Tree { nodes, tensors }.children(canvas, 0, "")
}

impl Tree<'_> {
    fn children(&self, canvas: &mut Canvas, parent: usize, indent: &str) -> io::Result<()> {
        let children = &self.nodes[parent].children;
        for (place, &child) in children.iter().enumerate() {
            let (branch, below) = if place + 1 == children.len() {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            let (mut at, mut label) = (child, self.nodes[child].label.to_owned());
            while let Node {
                children,
                members: [],
                ..
            } = &self.nodes[at]
                && let [only] = children[..]
            {
                (at, label) = (only, format!("{label}.{}", self.nodes[only].label));
            }
            let (node, lines) = (&self.nodes[at], format!("{indent}{branch}"));
            match node.members.first().map(|&first| &self.tensors[first]) {
                Some(tensor) => {
                    let times = if node.members.len() > 1 {
                        format!(" × {}", node.members.len())
                    } else {
                        String::new()
                    };
                    let (dtype, shape) = (
                        format!("  {}", tensor.dtype),
                        format!(" {:?}{times}", tensor.shape),
                    );
                    let (figures, nonfinite) = self.pooled(node.members);
                    canvas.line(&[
                        (&lines, DIM),
                        (&label, PLAIN),
                        (&dtype, CYAN),
                        (&shape, PLAIN),
                        (&figures, DIM),
                        (&nonfinite, RED),
                    ])?;
                }
                None => {
                    let size = format!(
                        "  {}, {}",
                        plural(node.tensors, "tensor"),
                        numbers::parameters(node.elements)
                    );
                    canvas.line(&[(&lines, DIM), (&label, BOLD), (&size, DIM)])?;
                }
            }
            self.children(canvas, at, &format!("{indent}{below}"))?;
        }
        Ok(())
    }

    /// The statistics of like tensors taken together, and their NaN and infinity counts.
    fn pooled(&self, members: &[usize]) -> (String, String) {
        let each = self.tensors[members[0]]
            .shape
            .iter()
            .map(|&len| len as f64)
            .product::<f64>();
        let all: Vec<&Stats> = members
            .iter()
            .filter_map(|&at| self.tensors[at].stats.as_ref())
            .collect();
        if all.is_empty() {
            return Default::default();
        }
        let weight = |stats: &Stats| each - stats.nonfinite() as f64;
        let average = |value: &dyn Fn(&Stats) -> Option<f64>| {
            let terms = all
                .iter()
                .filter(|stats| weight(stats) > 0.0)
                .map(|stats| Some(weight(stats) * value(stats)?));
            crate::result::finite(
                terms.sum::<Option<f64>>()? / all.iter().map(|stats| weight(stats)).sum::<f64>(),
            )
        };
        let mean = average(&|stats| stats.mean);
        let std = average(&|stats| Some(stats.std?.powi(2) + (stats.mean? - mean?).powi(2)))
            .map(f64::sqrt);
        let (min, max) = (
            all.iter().filter_map(|stats| stats.min).reduce(f64::min),
            all.iter().filter_map(|stats| stats.max).reduce(f64::max),
        );
        let [mean, std, min, max] = [mean, std, min, max].map(numbers::figure);
        let (nan, inf) = all.iter().fold((0, 0), |(nan, inf), stats| {
            (nan + stats.nan, inf + stats.inf)
        });
        let nonfinite = if nan + inf > 0 {
            format!("  {nan} NaN, {inf} inf")
        } else {
            String::new()
        };
        (
            format!("  mean {mean}  std {std}  min {min}  max {max}"),
            nonfinite,
        )
    }
}
