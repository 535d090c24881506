//! The place of each tensor that an adapter holds whole.

use super::lookup::{Found, Lookup};
use super::{Claims, ambiguous, misfit, ties};
use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::transform::lora::module::{Changes, Part, Replacement};

pub(in crate::transform::lora) struct Whole<'a> {
    pub part: &'a Part,
    pub destination: Destination,
    /// A tensor of the dtype in which a merge would store it, should the base have none of its shape.
    pub dtype_source: &'a Tensor,
    /// Whether it is tied to none of the base's tensors, whatever the one that it replaces was.
    pub is_own_copy: bool,
}

pub(in crate::transform::lora) enum Destination {
    /// The index of the base's tensor that it replaces.
    Existing(usize),
    /// A new head, or one that is no longer tied.
    New {
        name: String,
        /// The index of the embedding that it was tied to.
        embedding: Option<usize>,
    },
}

/// The place of each of the adapter's replacements, in the order in which PEFT loads them.
pub(in crate::transform::lora) fn whole_tensors<'a>(
    changes: &'a Changes,
    base: &'a [Tensor],
    after: &'a [Tensor],
) -> Result<Vec<Whole<'a>>> {
    if changes.replacements.is_empty() {
        return Ok(Vec::new());
    }
    let sides = Sides {
        changes,
        base: Lookup::new(base),
        after: Lookup::new(after),
    };
    let mut claims = Claims::default();
    let mut wholes = Vec::new();
    let mut second_names = Vec::new();
    for replacement in &changes.replacements {
        if let Some(index) = sides.base.find(&replacement.name).one() {
            claims.claim(&replacement.part, index, &sides.base)?;
            wholes.push(sides.existing(replacement, index));
        } else if let Some(index) = sides.find_by_tie(replacement) {
            second_names.push(sides.existing(replacement, index));
        } else {
            wholes.push(sides.added(replacement)?);
        }
    }
    wholes.extend(second_names);
    Ok(wholes)
}

struct Sides<'a> {
    changes: &'a Changes,
    base: Lookup<'a>,
    after: Lookup<'a>,
}

impl<'a> Sides<'a> {
    /// The base's tensor of another name, if the replacement is still one parameter with it.
    fn find_by_tie(&self, replacement: &Replacement) -> Option<usize> {
        match ties::embedding_tied_to(&replacement.name, &self.base) {
            Some(embedding) if ties::is_copy_of_shared_head(replacement, self.changes) => {
                Some(embedding)
            }
            Some(_) => None,
            None => self.find_tied_bias(replacement),
        }
    }

    /// The base's output bias, if the replacement is that parameter under its other name.
    fn find_tied_bias(&self, bias: &Replacement) -> Option<usize> {
        let other_name = ties::other_name_of_bias(&bias.name)?;
        // A merge stores a tied bias once, under the name that the base has.
        if self.after.tensor(&bias.name).is_some() {
            return None;
        }
        // A module to save has a bias of its own, unless both names are within it.
        if bias.is_saved() != self.is_saved(&other_name) {
            return None;
        }
        self.base.find(&other_name).one()
    }

    /// Whether the adapter has this tensor in one of its modules to save.
    fn is_saved(&self, name: &str) -> bool {
        let mut replacements = self.changes.replacements.iter();
        replacements.any(|replacement| replacement.name == name && replacement.is_saved())
    }

    fn existing(&self, replacement: &'a Replacement, index: usize) -> Whole<'a> {
        let replaced = &self.base.tensors[index];
        let in_after = self.after.tensor(&replacement.name);
        let in_after = in_after.or_else(|| self.after.tensor(replaced.name()));
        Whole {
            part: &replacement.part,
            destination: Destination::Existing(index),
            dtype_source: in_after.unwrap_or(replaced),
            is_own_copy: ties::is_own_copy(replacement, self.changes),
        }
    }

    fn added(&self, replacement: &'a Replacement) -> Result<Whole<'a>> {
        let Replacement { name, part, .. } = replacement;
        let tensors = self.base.tensors;
        let embedding = ties::embedding_tied_to(name, &self.base);
        let in_after = self.after.tensor(name);
        let Some(dtype_source) = in_after.or(embedding.map(|index| &tensors[index])) else {
            if let Found::Several { first, second } = self.base.find(name) {
                return Err(ambiguous(part, &tensors[first], &tensors[second]));
            }
            let cause = format!("neither checkpoint has a tensor {name} for it to replace");
            return Err(misfit(part, cause));
        };
        Ok(Whole {
            part,
            destination: Destination::New {
                name: self.after.name_in_file(name).to_owned(),
                embedding,
            },
            dtype_source,
            is_own_copy: true,
        })
    }
}
