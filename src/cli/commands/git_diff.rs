//! `stdiff git-diff`: git's external diff driver.
//!
//! Git stops at a driver that exits with anything but 0, so this command has no gate.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use regex::Regex;
use stdiff::{
    Checkpoint, Error, ErrorKind, Format, InspectOptions, OpenOptions, Options, Result, Style,
};

use crate::cli::args::GitDiffArgs;
use crate::cli::exit::Exit;
use crate::cli::inputs::has_config_beside;
use crate::cli::progress;
use crate::cli::terminal::{self, Verbosity};

/// The mode that git gives a symbolic link.
const SYMLINK_MODE: &str = "120000";

/// The file that git passes for a side that does not exist.
const NO_FILE: &str = "/dev/null";

/// How llama.cpp names a part of a split GGUF.
const GGUF_PART: &str = r"-[0-9]{5}-of-(?<parts>[0-9]{5})\.gguf$";

/// What git asks to have shown.
enum Change<'a> {
    Unmerged { path: &'a OsStr },
    Symlink { path: &'a OsStr },
    Content { before: Side<'a>, after: Side<'a> },
}

/// One version of a file.
struct Side<'a> {
    /// Its path in the repository.
    path: &'a OsStr,
    /// Where its content can be read, which as a rule is a temporary file.
    file: &'a OsStr,
    /// `a` or `b`, as git's own diffs call the sides.
    prefix: &'static str,
}

/// What a side's file turns out to be.
enum Opened {
    Absent,
    /// It cannot be read without other files, and git hands over one at a time.
    Part,
    Whole(Checkpoint),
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
    let mut open_options = args.input.open_options();
    // Git copies a committed file out without its folder. A config would decode one side alone.
    open_options.raw |= before_side.has_config() || after_side.has_config();
    let before = before_side.open(&open_options)?;
    let after = after_side.open(&open_options)?;
    let mut options = args.input.options()?;
    args.compare.apply(&mut options)?;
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

/// In the working tree such a file would stand for all the parts, and in a commit for itself.
fn is_gguf_part(path: &OsStr) -> bool {
    let pattern = Regex::new(GGUF_PART).expect("a valid regex");
    let path = path.to_string_lossy();
    let name = pattern.captures(&path);
    name.is_some_and(|name| &name["parts"] != "00001")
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

impl Side<'_> {
    /// Opens it under its name in the repository.
    fn open(&self, options: &OpenOptions) -> Result<Opened> {
        if self.is_absent() {
            return Ok(Opened::Absent);
        }
        if is_gguf_part(self.path) {
            return Ok(Opened::Part);
        }
        let label = format!("{}/{}", self.prefix, self.path.display());
        let mut options = options.clone();
        options.label = Some(label.clone());
        match Checkpoint::open_with(self.file, &options) {
            Ok(checkpoint) => Ok(Opened::Whole(checkpoint)),
            Err(error) if self.lacks_other_files(&error) => Ok(Opened::Part),
            Err(error) if error.kind() == ErrorKind::LfsPointer => {
                Err(lfs_pointer().in_file(label))
            }
            Err(error) => Err(error),
        }
    }

    fn has_config(&self) -> bool {
        !self.is_absent() && has_config_beside(Path::new(self.file))
    }

    /// Whether opening it failed for want of a file other than itself, as an index's shards are.
    fn lacks_other_files(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::NotFound && Path::new(self.file).is_file()
    }

    fn is_absent(&self) -> bool {
        if self.file == NO_FILE {
            return true;
        }
        // An empty file is a placeholder, as after `git add --intent-to-add`.
        let metadata = Path::new(self.file).metadata();
        metadata.is_ok_and(|metadata| metadata.len() == 0)
    }
}

/// The library's advice is for a file in the working tree. Git may want one from any commit.
fn lfs_pointer() -> Error {
    Error::new(
        ErrorKind::LfsPointer,
        "git gave a Git LFS pointer, not the object that it stands for",
        "run `git lfs install`, then `git lfs fetch --all` and `git lfs checkout`; \
         unset GIT_LFS_SKIP_SMUDGE if it is set",
    )
}
