//! The standard streams: colour, width, progress and messages.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use clap::ColorChoice;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use owo_colors::OwoColorize;
use stdiff::{Error, Options, Result, Style};

pub fn set_color(choice: ColorChoice) {
    match choice {
        ColorChoice::Auto => anstream::ColorChoice::Auto,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Never => anstream::ColorChoice::Never,
    }
    .write_global();
}

/// `style` as stdout needs it. In a pipe the width is fixed, so that output is stable.
pub fn for_stdout(style: &Style) -> Style {
    let mut style = style.clone();
    style.color = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    if let Some((terminal_size::Width(columns @ 1..), _)) =
        terminal_size::terminal_size_of(io::stdout())
    {
        style.width = columns.into();
    }
    style
}

/// Writes to stdout. A reader that stops early changes nothing, least of all the exit status.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out =
        BufWriter::with_capacity(1 << 16, anstream::AutoStream::always(io::stdout().lock()));
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::from(error).in_file("stdout"))
        }
        _ => Ok(()),
    }
}

/// A message without the password and query of any address that it quotes, however mistyped.
pub fn without_secrets(message: &str) -> String {
    let address =
        regex::Regex::new(r"([a-z]{2,}:/+)(?:[^/ ]*@)?([!->@-~]*)(?:\?[!-&(-~]*[!-&(-9;-~])?")
            .expect("a valid regex");
    address
        .replace_all(message, |found: &regex::Captures| {
            if found[1].starts_with("hf:") {
                found[0].to_owned()
            } else {
                format!("{}{}", &found[1], &found[2])
            }
        })
        .into_owned()
}

pub fn warn(message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{} {message}",
        "warning:".yellow().bold()
    );
}

pub fn complain(error: &Error) {
    let _ = writeln!(
        anstream::stderr(),
        "{} {}",
        "error:".red().bold(),
        without_secrets(&error.to_string())
    );
}

/// Runs `work` with a progress bar, which shows on a terminal once a second has passed.
pub fn with_progress<T>(mut options: Options, quiet: bool, work: impl FnOnce(Options) -> T) -> T {
    if quiet || !io::stderr().is_terminal() {
        return work(options);
    }
    let template = "{wide_bar:.cyan/dim} {decimal_bytes}/{decimal_total_bytes}  {decimal_bytes_per_sec}  {eta} left";
    let bar = ProgressBar::hidden()
        .with_style(ProgressStyle::with_template(template).expect("a valid template"));
    let shared = bar.clone();
    options.progress = Some(Arc::new(move |progress| {
        if shared.is_hidden() && shared.elapsed() > Duration::from_secs(1) {
            shared.set_draw_target(ProgressDrawTarget::stderr());
        }
        shared.set_length(progress.total);
        shared.set_position(progress.done);
    }));
    let result = work(options);
    bar.finish_and_clear();
    result
}
