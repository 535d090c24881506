//! Quantized safetensors: a weight with its scales, zero points and indices is one tensor.
//!
//! The stored tensors of one weight are its *parts*, and the small numbers that stand for its values
//! are its *codes*. `config` finds the settings, `method` tells from them how the checkpoint was
//! quantized, and `replace` has that method's schemes turn parts into weights. Each scheme is one
//! file in `schemes`.
//!
//! A layout is never guessed. A weight with an option that we do not know is not compared, and parts
//! that contradict each other are an error.

mod affine;
mod codes;
mod config;
mod decode_error;
mod method;
mod parts;
mod replace;
mod schemes;
mod shape;
#[cfg(test)]
mod tests;

use crate::checkpoint::{Contents, Dir};
use crate::error::Result;
use config::Config;

/// Replaces the parts of each quantized weight by the weight. `dir` is where the config may lie.
pub(crate) fn decode(contents: &mut Contents, dir: Option<Dir>) -> Result<()> {
    if !method::may_be_quantized(contents) {
        return Ok(());
    }
    let config = Config::find(contents, dir)?;
    let Some(method) = method::identify(&config, contents) else {
        method::note_missing_config(contents);
        return Ok(());
    };
    replace::replace_all(contents, &method, &config).map_err(|error| match dir {
        Some(dir) => error.in_file(dir.label("")),
        None => error,
    })
}
