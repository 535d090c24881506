//! Draws one checkpoint's names as a tree.

use std::io;

use super::canvas::Canvas;
use super::span::{bold, cyan, dim, plain, red};
use crate::render::model::{Node, PooledStats, Tree, numbers};
use crate::text::plural;

pub fn write(canvas: &mut Canvas, tree: &Tree) -> io::Result<()> {
    write_children(canvas, tree, tree.root(), "")
}

/// `indent` has the lines that run past these nodes to later children of their ancestors.
fn write_children(canvas: &mut Canvas, tree: &Tree, parent: &Node, indent: &str) -> io::Result<()> {
    let mut children = tree.children(parent).peekable();
    while let Some(child) = children.next() {
        let is_last = children.peek().is_none();
        let branch = if is_last { "└─ " } else { "├─ " };
        let trunk = if is_last { "   " } else { "│  " };
        write_node(canvas, tree, child, &format!("{indent}{branch}"))?;
        write_children(canvas, tree, child, &format!("{indent}{trunk}"))?;
    }
    Ok(())
}

/// A module has its size, and a family of tensors has its dtype, shape and statistics.
fn write_node(canvas: &mut Canvas, tree: &Tree, node: &Node, branch: &str) -> io::Result<()> {
    let label = tree.label(node);
    let Some(tensor) = tree.first_member(node) else {
        let tensors = plural(node.tensors, "tensor");
        let size = format!("  {tensors}, {}", numbers::parameters(node.elements));
        return canvas.line(&[dim(branch), bold(label), dim(&size)]);
    };
    let dtype = format!("  {}", tensor.dtype);
    let mut shape = format!(" {:?}", tensor.shape);
    if node.members.len() > 1 {
        shape += &format!(" × {}", node.members.len());
    }
    let stats = tree.stats(node);
    let figures = stats.as_ref().map(figures).unwrap_or_default();
    let nonfinite = stats.as_ref().map(nonfinite_counts).unwrap_or_default();
    canvas.line(&[
        dim(branch),
        plain(label),
        cyan(&dtype),
        plain(&shape),
        dim(&figures),
        red(&nonfinite),
    ])
}

fn figures(stats: &PooledStats) -> String {
    let mean = numbers::figure(stats.mean);
    let std = numbers::figure(stats.std);
    let min = numbers::figure(stats.min);
    let max = numbers::figure(stats.max);
    format!("  mean {mean}  std {std}  min {min}  max {max}")
}

fn nonfinite_counts(stats: &PooledStats) -> String {
    if stats.nan + stats.inf == 0 {
        return String::new();
    }
    format!("  {} NaN, {} inf", stats.nan, stats.inf)
}
