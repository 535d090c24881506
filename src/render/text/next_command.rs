//! The `show` command that a failing screen suggests, laid out so that a shell takes it as it stands.

use std::io;

use super::canvas::{Canvas, GUTTER, INDENT};
use super::columns::width;
use super::span::dim;
use crate::names::literal;
use crate::render::model::{DiffView, Rank};
use crate::result::TensorDiff;
use crate::text::escape;

/// Ends a line that a shell is to join with the next.
const CONTINUATION: &str = " \\";
/// By their places in the command: what stands in for a word that is too long for a line, or not
/// safe to print. For any later word it is an ellipsis.
const STAND_INS: [&str; 4] = ["stdiff", "show", "BEFORE", "AFTER"];

/// Writes nothing unless there is a `command`, and a tensor that failed has values that moved.
pub fn write(canvas: &mut Canvas, view: &DiffView, command: &[String]) -> io::Result<()> {
    if command.is_empty() {
        return Ok(());
    }
    let Some(tensor) = worst_tensor(view) else {
        return Ok(());
    };
    let room = canvas.width - INDENT.len() - CONTINUATION.len();
    let mut words: Vec<String> = command.iter().map(|word| quoted(word)).collect();
    for (place, word) in words.iter_mut().enumerate() {
        if width(word) > room || escape(word) != *word {
            *word = STAND_INS.get(place).unwrap_or(&"…").to_string();
        }
    }
    if tensor.name.starts_with('-') {
        words.push("--".into());
    }
    words.push(quoted(&literal(&tensor.name)));

    let mut line = String::new();
    let mut indent = " ".repeat(GUTTER);
    for word in words {
        if !line.is_empty() && width(&line) + 1 + width(&word) > room {
            canvas.line(&[dim(&indent), dim(&line), dim(CONTINUATION)])?;
            line.clear();
            indent = INDENT.to_owned();
        }
        if !line.is_empty() {
            line.push(' ');
        }
        line += &word;
    }
    canvas.line(&[dim(&indent), dim(&line)])
}

/// The first, if several are as bad.
fn worst_tensor<'a>(view: &DiffView<'a>) -> Option<&'a TensorDiff> {
    let mut worst = None;
    let mut worst_rank = None;
    for tensor in &view.report.diff.tensors {
        if tensor.delta.is_none() || !tensor.moved() {
            continue;
        }
        let rank = Some(Rank::by_drift(tensor));
        if rank > worst_rank && view.failed.contains(&tensor.name) {
            worst = Some(tensor);
            worst_rank = rank;
        }
    }
    worst
}

fn quoted(word: &str) -> String {
    // Only a NUL cannot be quoted, and that is no more safe to print.
    shlex::try_quote(word).unwrap_or(word.into()).into_owned()
}
