//! The top of the diff screen: the two checkpoints, with their figures lined up.

use std::io;

use super::canvas::Canvas;
use super::columns::{SPACER, SPACING, align_left, align_right, max_width};
use super::span::{bold, dim, plain};
use crate::render::model::InputRow;

/// The columns of "before" or "after", with the space that follows.
const TITLE_WIDTH: usize = "before".len() + SPACING;

pub fn write(canvas: &mut Canvas, before: &InputRow, after: &InputRow) -> io::Result<()> {
    let mut before = before.clone();
    let mut after = after.clone();
    // A file name that both have says nothing, so it is the first thing to go.
    if Widths::of(&before, &after).total() > canvas.width {
        drop_shared_file_name(&mut before.source, &mut after.source);
    }
    let widths = Widths::of(&before, &after);
    write_input(canvas, "before", &before, &widths)?;
    write_input(canvas, "after", &after, &widths)
}

fn drop_shared_file_name(before: &mut String, after: &mut String) {
    if let Some(before_slash) = before.rfind('/')
        && let Some(after_slash) = after.rfind('/')
        && before[before_slash..] == after[after_slash..]
    {
        before.truncate(before_slash);
        after.truncate(after_slash);
    }
}

/// One line if both inputs fit on theirs, and otherwise the figures go under the source.
fn write_input(
    canvas: &mut Canvas,
    title: &str,
    input: &InputRow,
    widths: &Widths,
) -> io::Result<()> {
    let title = align_left(title, TITLE_WIDTH);
    let tensors = align_right(&input.tensors, widths.tensors);
    let parameters = align_right(&input.parameters, widths.parameters);
    let figures = format!("{tensors}{SPACER}{parameters}{SPACER}{}", input.dtypes);
    if widths.total() <= canvas.width {
        let source = align_left(&input.source, widths.source);
        canvas.line(&[dim(&title), bold(&source), plain(SPACER), plain(&figures)])
    } else {
        canvas.line(&[dim(&title), bold(&input.source)])?;
        canvas.line(&[plain(&" ".repeat(TITLE_WIDTH)), plain(&figures)])
    }
}

/// The width of each cell, for both inputs.
struct Widths {
    source: usize,
    tensors: usize,
    parameters: usize,
    dtypes: usize,
}

impl Widths {
    fn of(before: &InputRow, after: &InputRow) -> Self {
        Self {
            source: max_width([&before.source, &after.source]),
            tensors: max_width([&before.tensors, &after.tensors]),
            parameters: max_width([&before.parameters, &after.parameters]),
            dtypes: max_width([&before.dtypes, &after.dtypes]),
        }
    }

    fn total(&self) -> usize {
        let figures = self.tensors + SPACING + self.parameters + SPACING + self.dtypes;
        TITLE_WIDTH + self.source + SPACING + figures
    }
}
