//! Writes to stdout, in the colours and at the width that suit it.

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use clap::ColorChoice;
use stdiff::{Error, Result, Style};
use terminal_size::{Width, terminal_size_of};

/// How much of a report is gathered for each write to stdout.
const BUFFER_LEN: usize = 64 << 10;

/// How much is said besides errors.
#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Normal,
    /// No text report, progress or warnings.
    Quiet,
}

/// Sets when stdout and stderr get colour, for the rest of the process.
pub fn set_color(choice: ColorChoice) {
    let choice = match choice {
        ColorChoice::Auto => anstream::ColorChoice::Auto,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Never => anstream::ColorChoice::Never,
    };
    choice.write_global();
}

/// `style` as stdout needs it. In a pipe the width is fixed, so that output is stable.
pub fn style_for_stdout(style: &Style) -> Style {
    let mut style = style.clone();
    style.color = AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    if let Some((Width(columns), _height)) = terminal_size_of(io::stdout())
        && columns > 0
    {
        style.width = columns.into();
    }
    style
}

/// Writes to stdout. A reader that stops early changes nothing, least of all the exit status.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    // The style has already decided on colour, so the stream must not strip it.
    let stdout = AutoStream::always(io::stdout().lock());
    let mut out = BufWriter::with_capacity(BUFFER_LEN, stdout);
    match write(&mut out).and_then(|()| out.flush()) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(Error::from(error).in_file("stdout")),
    }
}
