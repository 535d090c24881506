//! The job that looks inside one tensor, and reads no other.

mod axis;
mod choose;
mod heads;
mod sightings;
mod tokens;

use std::num::NonZeroU64;
use std::sync::Arc;

use super::diff::{notes_on_updates, verify_unchanged};
use super::measure::{self, line_up};
use super::needs_elements;
use super::options::Options;
use super::pairing::Tensors;
use super::structure::{self, Structure};
use super::{align, replicas, summary};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::kernel::{Cut, Focus};
use crate::result::{Closeup, CloseupSchema, Input, TensorDiff};
use crate::transform::{self, Sides};
use heads::Heads;

/// As many as fit on a screen beside the pictures.
const DEFAULT_TOP: usize = 10;

/// How to look inside a tensor.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ShowOptions {
    /// What shapes the comparison: renames, maps, a cast, an adapter. Filters do not apply.
    pub common: Options,
    /// How many elements and slices are listed.
    pub top: usize,
    /// The axis that is cut into slices; the first if `None`. A negative one counts from the last.
    pub axis: Option<i64>,
    /// Cut the axis into this many equal runs, and not at every index.
    pub groups: Option<NonZeroU64>,
}

impl Default for ShowOptions {
    fn default() -> Self {
        Self {
            common: Options::default(),
            top: DEFAULT_TOP,
            axis: None,
            groups: None,
        }
    }
}

/// Finds where one tensor moved: in which rows, tokens or heads, and in which elements.
///
/// `tensor` is its name on either side, or a pattern that matches it alone.
///
/// # Errors
/// If there is no such tensor, the axis or the groups do not fit it, or an input cannot be read.
pub fn show(
    before: &Checkpoint,
    after: &Checkpoint,
    tensor: &str,
    options: &ShowOptions,
) -> Result<Closeup> {
    let mut common = options.common.clone();
    common.validate()?;
    if common.structure_only {
        return Err(Error::usage(
            "show needs the values, and --structure-only reads none",
            "drop it",
        ));
    }
    for checkpoint in [before, after].into_iter().chain(&common.base) {
        needs_elements::refuse(checkpoint, "show")?;
    }
    let inputs = Sides {
        before: before.clone(),
        after: after.clone(),
    };
    let transformed = transform::apply(&inputs, common.transforms())?;
    let sides = &transformed.sides;
    let mut notes = transformed.notes.clone();

    let alignment = align::align(
        sides.before.catalog(),
        sides.after.catalog(),
        common.inference(),
    );
    let pairing = choose::choose(sides, &alignment.pairings, tensor)?;
    let structures = structure::diff(sides.before.catalog(), sides.after.catalog(), vec![pairing]);
    let subject = Subject::new(sides, &structures[0], options, &mut notes)?;

    common.pictures = true;
    common.focus = subject.as_ref().map(|subject| subject.focus(options.top));
    let mut measured = measure::measure(sides, &structures, &common)?;
    notes.extend(notes_on_updates(&measured, &common));
    let measured = measured.remove(0);
    let before_input = checked_input(before, &measured.diff, &common)?;
    let after_input = checked_input(after, &measured.diff, &common)?;
    verify_unchanged(&inputs, &common)?;

    let mut closeup = Closeup {
        schema: CloseupSchema::V1,
        before: before_input,
        after: after_input,
        tensor: measured.diff,
        largest: Vec::new(),
        nonfinite: Vec::new(),
        slices: None,
        heads: None,
        notes,
    };
    if let (Some(subject), Some(lens)) = (subject, measured.lens) {
        sightings::record(&mut closeup, &subject, lens.finish());
        tokens::label(&mut closeup, after);
    }
    Ok(closeup)
}

/// What a report says of a checkpoint, once the replicas of this one tensor are read.
fn checked_input(checkpoint: &Checkpoint, tensor: &TensorDiff, options: &Options) -> Result<Input> {
    let sides = tensor.before.iter().chain(&tensor.after);
    let names = Vec::from_iter(sides.map(|side| &side.name).chain(&tensor.mapped_from));
    // Its name here lacks any prefix that was stripped.
    let is_its_own = |stored: &str| names.iter().any(|&name| stored.ends_with(name));
    let mut input = summary::input(checkpoint);
    if let Some(disagreement) = replicas::check_some(checkpoint.origin(), options, is_its_own)? {
        input.malformed.push(disagreement.fault);
    }
    Ok(input)
}

/// A pair that has values to look at, and the ways in which it is cut.
struct Subject {
    /// The shape in which it is compared.
    shape: Vec<u64>,
    /// `None` for a scalar.
    cut: Option<Cut>,
    heads: Option<Heads>,
}

impl Subject {
    /// `None` for a tensor that is on one side only, cannot be decoded, or is empty.
    fn new(
        sides: &Sides,
        structure: &Structure,
        options: &ShowOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let tensors = structure.pairing.tensors(sides);
        let Tensors {
            before: Some(before),
            after: Some(after),
        } = tensors
        else {
            return Ok(None);
        };
        let Ok(pair) = line_up(before, after, &structure.change, None) else {
            return Ok(None);
        };
        let shape = pair.shape;
        if shape.contains(&0) {
            return Ok(None);
        }
        let cut =
            axis::cut(&shape, options).map_err(|error| error.of_tensor(after.stored_name()))?;
        let heads = Heads::of(sides, tensors, &shape).unwrap_or_else(|error| {
            notes.push(format!("the heads are not shown: {error}"));
            None
        });
        Ok(Some(Self { shape, cut, heads }))
    }

    /// The chosen cut comes first, and then that into heads.
    fn focus(&self, top: usize) -> Arc<Focus> {
        let into_heads = self.heads.as_ref().map(|heads| heads.cut);
        let cuts = self.cut.into_iter().chain(into_heads).collect();
        Arc::new(Focus { top, cuts })
    }
}
