//! Lines a GGUF file up with the Hugging Face checkpoint that it was converted from.
//!
//! What llama.cpp's converter only moved is moved back, on the GGUF's side: [`names`], the order of
//! [`heads`], the tensors that it [`joined`], and stacks of [`experts`]. What cannot be undone
//! exactly is repeated on the other side: its [`arithmetic`], its [`rope`] tables, and what it
//! [`dropped`]. The table of [`architectures`] says which of these apply. The GGUF's own
//! [`claims`] to an architecture and to [`counts`] of heads are checked against the other side.

mod architectures;
mod arithmetic;
mod claims;
mod counts;
mod dropped;
mod experts;
mod heads;
mod joined;
mod mapping;
mod names;
mod reshape;
mod rope;
mod rounding;

use architectures::Architecture;
use mapping::Mapping;

use super::Sides;
use super::model_config::ModelConfig;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};

/// Whether `side` is GGUF, and is to be compared with another format.
pub(super) fn needs_mapping(side: &Checkpoint, other: &Checkpoint) -> bool {
    side.origin().is_gguf && !side.origin().raw && !other.origin().is_gguf
}

/// The mapping moves rows, and a fingerprint has none.
pub(super) fn refuse_to_map_fingerprint(sides: &Sides) -> Result<()> {
    let Sides { before, after } = sides;
    for (side, other) in [(before, after), (after, before)] {
        if side.is_fingerprint() && needs_mapping(side, other) {
            let error = Error::usage(
                "the fingerprint of a GGUF file cannot be put in the other side's layout",
                "compare it with a GGUF file, or make the fingerprint from the other format",
            );
            return Err(error.in_file(side.source()));
        }
    }
    Ok(())
}

/// Gives `gguf`'s tensors the names, shapes and order that they have in a Hugging Face checkpoint
/// such as `other`. A tensor whose GGUF name `other` has too is left as it is stored.
pub(super) fn map(
    gguf: &Checkpoint,
    other: &Checkpoint,
    notes: &mut Vec<String>,
) -> Result<Checkpoint> {
    let Some(architecture) = Architecture::named(stated_architecture(gguf)) else {
        notes.extend(note_on_unknown_architecture(gguf, other));
        return Ok(gguf.clone());
    };
    let mut mapping = Mapping::new(architecture, gguf, other);
    let mut tensors = gguf.to_tensors();
    claims::check_names(&mut tensors, architecture);
    let tensors = joined::split(tensors, &mut mapping)?;
    let tensors = experts::line_up(tensors, &mut mapping)?;
    let mut tensors = mapping.translate(tensors)?;
    notes.extend(mapping.note());

    let config = ModelConfig::of(other.origin())?;
    notes.extend(claims::check_against_config(
        &mut tensors,
        &mapping,
        config.as_ref(),
    ));
    gguf.with_tensors(tensors)
}

/// As [`map`], with the converter's arithmetic undone as nearly as F32 can. `nothing` has no tensors.
pub(super) fn map_alone(gguf: &Checkpoint, nothing: &Checkpoint) -> Result<Checkpoint> {
    let mapped = map(gguf, nothing, &mut Vec::new())?;
    let Some(architecture) = Architecture::named(stated_architecture(gguf)) else {
        return Ok(mapped);
    };
    let mut tensors = mapped.to_tensors();
    arithmetic::undo(architecture, &mut tensors);
    mapped.with_tensors(tensors)
}

/// Does to `other` what the converter computes, adds and drops. `gguf` has been through [`map`].
pub(super) fn repeat_conversion(
    gguf: &mut Checkpoint,
    other: &mut Checkpoint,
    notes: &mut Vec<String>,
) -> Result<()> {
    let Some(architecture) = Architecture::named(stated_architecture(gguf)) else {
        return Ok(());
    };
    let mut converted = gguf.to_tensors();
    let mut source = other.to_tensors();

    notes.extend(arithmetic::repeat(
        architecture,
        &mut converted,
        &mut source,
    ));
    notes.extend(dropped::set_aside_inv_freq(gguf.catalog(), &mut source));
    if architecture.cuts_embedding {
        notes.extend(dropped::cut_embedding(
            &converted,
            &mut source,
            other.origin(),
        )?);
    }
    notes.extend(rope::add_tables(
        architecture,
        &converted,
        &mut source,
        other.origin(),
    )?);

    *gguf = gguf.with_tensors(converted)?;
    *other = other.with_tensors(source)?;
    Ok(())
}

fn stated_architecture(gguf: &Checkpoint) -> &str {
    let stated = gguf.metadata().get("general.architecture");
    stated.map_or("unknown", String::as_str)
}

/// There is nothing to say if each GGUF tensor has a partner as it is.
fn note_on_unknown_architecture(gguf: &Checkpoint, other: &Checkpoint) -> Option<String> {
    let mut tensors = gguf.catalog().tensors().iter();
    if tensors.all(|tensor| other.catalog().get(tensor.name()).is_some()) {
        return None;
    }
    Some(format!(
        "the GGUF architecture \"{}\" is not in stdiff's table, \
         so its names and rows are taken as stored; --rename can pair them",
        stated_architecture(gguf)
    ))
}
