//! `stdiff git-diff`: git's external diff driver.

use std::ffi::OsStr;
use std::path::Path;

use stdiff::{Checkpoint, Error, ErrorKind, Format, InspectOptions, Result};

use super::args::GitDiffArgs;
use super::terminal;

pub const SETUP: &str = "\
Setup:
  git config diff.stdiff.command 'stdiff git-diff'
  echo '*.safetensors diff=stdiff' >> .gitattributes

With Git LFS, keep filter=lfs on that line. `git show` and `git log -p` need --ext-diff.";

const SYMLINK: &str = "120000";

pub fn run(args: &GitDiffArgs) -> Result<()> {
    terminal::set_color(args.color);
    // Quoted as Rust quotes strings, which leaves nothing in a path for the terminal to act on.
    let title = |text: String| terminal::print(|out| writeln!(out, "stdiff {text}"));
    let (old_path, old, new, new_path) = match &args.from_git[..] {
        [path] => return title(format!("{path:?}: unmerged")),
        [path, _, _, old_mode, _, _, new_mode, ..]
            if old_mode == SYMLINK || new_mode == SYMLINK =>
        {
            return title(format!(
                "{path:?}: a symbolic link changed; `git diff --no-ext-diff` shows it"
            ));
        }
        [path, old, _, _, new, _, _, renamed @ ..] => {
            (path, old, new, renamed.first().unwrap_or(path))
        }
        _ => {
            return Err(Error::new(
                ErrorKind::Usage,
                "git-diff takes the 1, 7, 8 or 9 arguments that git passes",
                "see `stdiff git-diff --help`",
            ));
        }
    };
    let (before, after) = (
        open(args, old, "a", old_path)?,
        open(args, new, "b", new_path)?,
    );
    let (options, mut style) = (
        args.compare.options(&args.input)?,
        terminal::for_stdout(&args.rows.style()),
    );
    match (&before, &after) {
        (Some(before), Some(after))
            if before.catalog().tensors().len() + after.catalog().tensors().len() > 0 =>
        {
            let report = terminal::with_progress(options, false, |options| {
                stdiff::compare(before, after, &options)
            })?;
            title(if old_path == new_path {
                format!("{new_path:?}")
            } else {
                format!("{old_path:?} → {new_path:?}")
            })?;
            terminal::print(|out| report.write(Format::Text, &style, out))?;
        }
        (_, Some(only)) | (Some(only), None) => {
            let mut inspect = InspectOptions::default();
            (inspect.common, style.tree) = (options, true);
            let inspection = stdiff::inspect(only, &inspect)?;
            let fate = if before.is_none() {
                "added"
            } else if after.is_none() {
                "deleted or emptied"
            } else {
                "no tensors"
            };
            title(format!("{new_path:?}: {fate}"))?;
            terminal::print(|out| inspection.write(Format::Text, &style, out))?;
        }
        (None, None) => title(format!("{new_path:?}: empty"))?,
    }
    terminal::print(|out| writeln!(out))
}

/// One side, under its name in the repository; `None` if the file does not exist on that side.
fn open(args: &GitDiffArgs, file: &OsStr, side: &str, path: &OsStr) -> Result<Option<Checkpoint>> {
    // An empty file is a placeholder, as after `git add --intent-to-add`.
    if file == "/dev/null"
        || Path::new(file)
            .metadata()
            .is_ok_and(|metadata| metadata.len() == 0)
    {
        return Ok(None);
    }
    let name = format!("{side}/{}", Path::new(path).display());
    let mut options = args.input.open_options();
    options.label = Some(name.clone());
    Checkpoint::open_with(file, &options).map(Some).map_err(|error| match error.kind() {
        ErrorKind::LfsPointer => {
            let advice = "run `git lfs install`, then `git lfs fetch --all` and `git lfs checkout`; unset GIT_LFS_SKIP_SMUDGE if it is set";
            Error::new(ErrorKind::LfsPointer, "git gave a Git LFS pointer, not the object that it stands for", advice).in_file(name)
        }
        _ => error,
    })
}
