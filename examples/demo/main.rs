//! Makes a small model and a flawed fine-tune of it, and compares them.
//!
//! ```sh
//! cargo run --example demo [FOLDER]
//! ```
//!
//! Given a folder, it also saves every sample that the manual uses there, for trying the command
//! line. Only this file uses stdiff; the others make the models. A test keeps the manual's outputs
//! equal to what stdiff prints for them.

mod model;
mod samples;
mod tensor;

use std::error::Error;
use std::path::Path;
use std::{env, io};

use stdiff::{Checkpoint, Format, Options, Style};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    if let Some(folder) = env::args_os().nth(1) {
        samples::save_all(Path::new(&folder))?;
    }

    // For a checkpoint on disk, call `Checkpoint::open(path)`.
    let before = samples::base().to_safetensors()?;
    let after = samples::flawed_fine_tune().to_safetensors()?;
    let before = Checkpoint::from_bytes(samples::BEFORE_FILE, before)?;
    let after = Checkpoint::from_bytes(samples::AFTER_FILE, after)?;

    let report = stdiff::compare(&before, &after, &Options::default())?;
    report.write(Format::Text, &Style::default(), io::stdout())?;
    Ok(())
}
