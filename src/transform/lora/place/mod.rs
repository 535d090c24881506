//! Finds the place of each of an adapter's tensors in a base model. It changes nothing.

mod aliases;
mod load_renames;
mod lookup;
mod orientation;
mod pipeline;
mod ties;
mod unet;
mod updates;
mod whole;

pub(super) use aliases::Aliases;
use lookup::{Found, Lookup};
pub(super) use ties::UntiedHead;
use updates::Weights;
pub(super) use updates::{Update, updates};
pub(super) use whole::{Destination, Whole, whole_tensors};

use super::module::{Changes, Part};
use crate::checkpoint::Tensor;
use crate::error::{Error, ErrorKind};

/// The head that `base` gains, if the adapter unties one without holding it.
pub(super) fn untied_head(
    changes: &Changes,
    base: &[Tensor],
    after: &[Tensor],
) -> Option<UntiedHead> {
    if changes.replacements.is_empty() {
        return None;
    }
    ties::untied_head(changes, &Lookup::new(base), &Lookup::new(after))
}

/// How many of the adapter's modules and whole tensors find one tensor of `base`.
pub(super) fn count_found(changes: &Changes, base: &[Tensor]) -> usize {
    let base = Lookup::new(base);
    let weights = Weights::new(&base, &changes.modules);
    let of_modules = changes.modules.iter().map(|module| weights.find(module));
    let of_wholes = changes
        .replacements
        .iter()
        .map(|whole| base.find(&whole.name));
    of_modules.chain(of_wholes).filter_map(Found::one).count()
}

/// The error for a part of the adapter that has no place in the base.
fn misfit(part: &Part, cause: impl Into<String>) -> Error {
    let advice = "check that BEFORE is the model that this adapter was trained on; \
                  if only their names differ, --rename can give BEFORE the adapter's";
    Error::usage(cause, advice).of_tensor(&part.stored_name)
}

/// The error for a part whose name fits two tensors of the base.
fn ambiguous(part: &Part, first: &Tensor, second: &Tensor) -> Error {
    let cause = format!(
        "its name fits both {} and {} of BEFORE",
        first.stored_name(),
        second.stored_name()
    );
    let advice = "give the one that it does not adapt another name, with --rename";
    Error::new(ErrorKind::Ambiguous, cause, advice).of_tensor(&part.stored_name)
}

/// The parts that have found each tensor of the base, so that no tensor is taken twice by mistake.
#[derive(Default)]
struct Claims<'a> {
    by_tensor: foldhash::HashMap<usize, &'a Part>,
}

impl<'a> Claims<'a> {
    fn claim(&mut self, part: &'a Part, index: usize, base: &Lookup) -> Result<(), Error> {
        let Some(other) = self.by_tensor.insert(index, part) else {
            return Ok(());
        };
        let tensor = base.tensors[index].stored_name();
        let cause = format!("both it and {} belong to {tensor}", other.stored_name);
        Err(misfit(part, cause))
    }
}
