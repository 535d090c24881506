//! Tells a command from a checkpoint that has a command's name.

use std::ffi::OsString;

use clap::Parser;
use clap::error::ErrorKind;
use stdiff::Checkpoint;

use super::args::Cli;

/// The commands that take more than one path, so that the number of words decides. In reinforcement
/// learning `policy` is a common name for a folder, and `stdiff policy reference` compares two.
const ALSO_FOLDERS: [&str; 2] = ["policy", "show"];

/// The command that takes one path, so that `stdiff fingerprint model/` reads as a diff too.
const FINGERPRINT: &str = "fingerprint";

/// The command line, with `diff` put in where its first word is BEFORE and no command.
///
/// Only clap knows which words are paths, and which are the values of flags.
pub fn disambiguate(words: Vec<OsString>) -> Vec<OsString> {
    let is_ambiguous = match words.get(1) {
        Some(word) if word == FINGERPRINT => is_fingerprint_a_side(&words[2..]),
        Some(word) => ALSO_FOLDERS.iter().any(|command| word == command),
        None => false,
    };
    if !is_ambiguous {
        return words;
    }
    let mut as_diff = words.clone();
    as_diff.insert(1, "diff".into());
    match Cli::try_parse_from(&as_diff).map_err(|error| error.kind()) {
        // A third word or a flag of the command's own; no second path; `--help`.
        Err(
            ErrorKind::UnknownArgument
            | ErrorKind::MissingRequiredArgument
            | ErrorKind::DisplayHelp,
        ) => words,
        _ => as_diff,
    }
}

/// Whether a checkpoint has that name, even a damaged one. Making a fingerprint would then exit 0
/// where a gate was meant. It is no side if a later word names it as the output.
fn is_fingerprint_a_side(later_words: &[OsString]) -> bool {
    use stdiff::ErrorKind::{NotACheckpoint, NotFound};
    if later_words.iter().any(|word| word == FINGERPRINT) {
        return false;
    }
    match Checkpoint::open(FINGERPRINT) {
        Ok(_) => true,
        Err(error) => !matches!(error.kind(), NotFound | NotACheckpoint),
    }
}
