//! `stdiff git-diff`: git's external diff driver.
//!
//! Git stops at a driver that exits with anything but 0, so this command has no gate.

mod versions;

use std::ffi::{OsStr, OsString};

use stdiff::{Checkpoint, Error, ErrorKind, Format, InspectOptions, Options, Result, Style};

use self::versions::{Opened, Side, Versions};
use crate::cli::args::GitDiffArgs;
use crate::cli::exit::Exit;
use crate::cli::progress;
use crate::cli::terminal::{self, Verbosity};

/// The mode that git gives a symbolic link.
const SYMLINK_MODE: &str = "120000";

/// What git asks to have shown.
enum Change<'a> {
    Unmerged { path: &'a OsStr },
    Symlink { path: &'a OsStr },
    Content { before: Side<'a>, after: Side<'a> },
}

pub fn run(args: &GitDiffArgs) -> Result<Exit> {
    terminal::set_color(args.color);
    match Change::parse(&args.from_git)? {
        Change::Unmerged { path } => print_title(path, "unmerged")?,
        Change::Symlink { path } => {
            let note = "a symbolic link changed; `git diff --no-ext-diff` shows it";
            print_title(path, note)?;
        }
        Change::Content { before, after } => {
            show_content(args, &before, &after)?;
            terminal::print(|out| writeln!(out))?;
        }
    }
    Ok(Exit::Success)
}

impl<'a> Change<'a> {
    /// Git passes the path, and then the file, hash and mode of each side. After a rename or a copy
    /// it adds the second path and a message. For an unmerged path it passes nothing but the path.
    fn parse(from_git: &'a [OsString]) -> Result<Self> {
        match from_git {
            [path] => Ok(Self::Unmerged { path }),
            [path, _, _, before_mode, _, _, after_mode, ..]
                if before_mode == SYMLINK_MODE || after_mode == SYMLINK_MODE =>
            {
                Ok(Self::Symlink { path })
            }
            [path, before_file, _, _, after_file, _, _, renamed @ ..] => Ok(Self::Content {
                before: Side {
                    path,
                    file: before_file,
                    prefix: "a",
                },
                after: Side {
                    path: renamed.first().unwrap_or(path),
                    file: after_file,
                    prefix: "b",
                },
            }),
            _ => Err(Error::new(
                ErrorKind::Usage,
                "git-diff takes the 1, 7, 8 or 9 arguments that git passes",
                "see `stdiff git-diff --help`",
            )),
        }
    }
}

/// Compares the sides if both have something to compare, and otherwise lists the one that is there.
fn show_content(args: &GitDiffArgs, before_side: &Side, after_side: &Side) -> Result<()> {
    let settings = args.flags.settings()?;
    let options = settings.options()?;
    let Versions {
        before,
        after,
        notes,
    } = Versions::open(before_side, after_side, settings.open)?;
    let mut style = terminal::style_for_stdout(&args.rows.style());
    style.verdict = false;

    let path = after_side.path;
    match (&before, &after) {
        (Opened::Part, _) | (_, Opened::Part) => {
            let note = "a part of a split checkpoint, not read; run stdiff on two checkouts";
            print_title(path, note)
        }
        (Opened::Whole(before), Opened::Whole(after))
            if has_tensors(before) || has_tensors(after) =>
        {
            let report = progress::with_bar(Verbosity::Normal, options, |options| {
                stdiff::compare(before, after, &options)
            })?;
            print_paths(before_side.path, after_side.path)?;
            for note in notes {
                terminal::print(|out| writeln!(out, "note: {note}"))?;
            }
            terminal::print(|out| report.write(Format::Text, &style, out))
        }
        (Opened::Whole(_), Opened::Whole(after)) => {
            show_tree(after, path, "no tensors", options, style)
        }
        (Opened::Absent, Opened::Whole(after)) => show_tree(after, path, "added", options, style),
        (Opened::Whole(before), Opened::Absent) => {
            show_tree(before, path, "deleted or emptied", options, style)
        }
        (Opened::Absent, Opened::Absent) => print_title(path, "empty"),
    }
}

fn has_tensors(checkpoint: &Checkpoint) -> bool {
    !checkpoint.catalog().tensors().is_empty()
}

/// Lists one checkpoint, under a title of `path` and `note`.
fn show_tree(
    checkpoint: &Checkpoint,
    path: &OsStr,
    note: &str,
    common: Options,
    mut style: Style,
) -> Result<()> {
    let mut options = InspectOptions::default();
    options.common = common;
    let inspection = stdiff::inspect(checkpoint, &options)?;
    style.tree = true;
    print_title(path, note)?;
    terminal::print(|out| inspection.write(Format::Text, &style, out))
}

/// The path is quoted as Rust quotes strings, which leaves nothing for the terminal to act on.
fn print_title(path: &OsStr, note: &str) -> Result<()> {
    terminal::print(|out| writeln!(out, "stdiff {path:?}: {note}"))
}

/// The title of a comparison. The paths are quoted as in [`print_title`].
fn print_paths(before: &OsStr, after: &OsStr) -> Result<()> {
    if before == after {
        terminal::print(|out| writeln!(out, "stdiff {after:?}"))
    } else {
        terminal::print(|out| writeln!(out, "stdiff {before:?} → {after:?}"))
    }
}
