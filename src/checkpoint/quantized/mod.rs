//! Quantized checkpoints: a weight with its scales, zero points and indices is one tensor.
//!
//! The stored tensors of one weight are its *parts*, and the small numbers that stand for its values
//! are its *codes*. `config` and `markers` find the settings, `method` tells from them how the
//! checkpoint was quantized, and `replace` has that method's schemes turn parts into weights. Each
//! scheme is one file in `schemes`. Last, `undecoded` gathers the codes that still have `siblings`.
//!
//! A layout is never guessed. A weight with an option that we do not know is not compared, and parts
//! that contradict each other are an error.

mod affine;
mod codes;
mod config;
mod decode_error;
mod markers;
mod method;
mod parts;
mod replace;
mod scaled;
mod schemes;
mod shape;
mod siblings;
#[cfg(test)]
mod tests;
mod tiles;
mod undecoded;

use crate::checkpoint::{Contents, Dir};
use crate::error::Result;
use config::Config;
use method::Method;

/// Replaces the parts of each quantized weight by the weight. `dir` is where the config may lie.
pub(crate) fn decode(contents: &mut Contents, dir: Option<Dir>) -> Result<()> {
    // A fingerprint was made after this step, or with `--raw`.
    if contents.is_fingerprint || !method::may_be_quantized(contents) {
        return Ok(());
    }
    let source = match &contents.stores[..] {
        [file] if !contents.is_folder => Some(file.name().to_owned()),
        _ => dir.map(|dir| dir.label("")),
    };
    let result = Config::find(contents, dir).and_then(|config| join_parts(contents, &config));
    result.map_err(|error| match source {
        Some(source) => error.in_file(source),
        None => error,
    })
}

fn join_parts(contents: &mut Contents, config: &Config) -> Result<()> {
    replace::replace_all(contents, &Method::comfy(), config)?;
    let method = Method::identify(config, contents).unwrap_or_else(Method::unstated);
    if !method.is_known() {
        contents.notes.push(format!(
            "stdiff does not know the quantization scheme \"{}\"; --raw compares its tensors as stored",
            method.name
        ));
    }
    replace::replace_all(contents, &method, config)?;
    undecoded::gather_unclaimed(&mut contents.tensors, config)?;
    if method.is_stated {
        replace::mark_lone_codes(&mut contents.tensors, &method, config);
    }
    config.markers.record_in(&mut contents.tensors);
    undecoded::note_unclaimed(contents);
    Ok(())
}
