//! Errors and warnings, on stderr. If stderr cannot be written, there is nowhere left to say so.

use std::io::Write;

use owo_colors::OwoColorize;
use stdiff::{Error, without_secrets};

use super::terminal::Verbosity;

/// Reports a command line that could not be parsed.
pub fn usage_error(error: &clap::Error) {
    let message = without_secrets(&error.render().ansi().to_string());
    let _ = write!(anstream::stderr(), "{message}");
}

pub fn error(error: &Error) {
    let _ = writeln!(anstream::stderr(), "{} {error}", "error:".red().bold());
}

pub fn warnings(verbosity: Verbosity, messages: &[String]) {
    if verbosity == Verbosity::Quiet {
        return;
    }
    for message in messages {
        let _ = writeln!(
            anstream::stderr(),
            "{} {message}",
            "warning:".yellow().bold()
        );
    }
}
