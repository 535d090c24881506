//! Where reports go: checked before the slow work, written atomically, and never over an input.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use stdiff::{Error, ErrorKind, Format, Result, Style};

use super::args::OutputArgs;
use super::terminal;

/// The endings of the files in a model's folder that are read with it, or needed to load it.
const MODEL_FILES: [&str; 5] = [
    "config.json",
    "index.json",
    "tokenizer.json",
    "vocab.txt",
    "merges.txt",
];

pub struct Outputs {
    stdout: Option<Format>,
    files: Vec<(PathBuf, Format)>,
}

fn same(a: &Path, b: &Path) -> bool {
    // Opening anything but a regular file could wait for ever.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Whether `path` is one of the inputs, or belongs to a model among them.
fn is_input(path: &Path, inputs: &[&Path]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let of_a_model = path.exists()
        && (MODEL_FILES.iter().any(|ending| name.ends_with(ending)) || name.contains(".index."));
    let within = |input: &Path| {
        let (home, place) = (
            if input.is_dir() {
                input
            } else {
                folder_of(input)
            }
            .canonicalize(),
            folder_of(path).canonicalize(),
        );
        home.is_ok_and(|home| place.is_ok_and(|place| place.starts_with(home)))
    };
    inputs
        .iter()
        .any(|input| same(path, input) || (of_a_model && within(input)))
}

/// Gives a finished report its name in one step. An existing link is replaced, not followed.
fn draft_for(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".stdiff-")
        .make_in(folder_of(path), |draft| fs::File::create_new(draft))
}

impl Outputs {
    /// Checks every path, and removes earlier reports, so that a run without a verdict leaves no pass behind.
    pub fn prepare(args: &OutputArgs, formats: &[Format], inputs: &[&Path]) -> Result<Self> {
        terminal::set_color(args.color);
        let usage = |cause: &str, advice: &str| Error::new(ErrorKind::Usage, cause, advice);
        let unsupported = |format| {
            usage(
                &format!("this command has no {format:?} report"),
                &format!("use one of {formats:?}").to_lowercase(),
            )
        };
        let prepare = |path: &PathBuf| {
            if is_input(path, inputs) {
                return Err(usage(
                    "this is an input, and a report would replace it",
                    "give -o another path",
                ));
            }
            let format = Format::of_path(path).ok_or_else(|| {
                usage(
                    "no report format has this extension",
                    "use .txt, .json, .md, .xml or .html",
                )
            })?;
            if path.symlink_metadata().is_ok() {
                fs::remove_file(path)?;
            }
            draft_for(path).map_err(|error| {
                usage(
                    &format!("cannot write here: {}", error.kind()),
                    "create the folder, or give -o another path",
                )
            })?;
            if formats.contains(&format) {
                Ok((path.clone(), format))
            } else {
                Err(unsupported(format))
            }
        };
        // All are prepared before the first failure is reported, so that none keeps an earlier run's report.
        let files: Vec<Result<_>> = args
            .output
            .iter()
            .map(|path| prepare(path).map_err(|error| error.in_file(path.display())))
            .collect();
        let (files, format) = (
            files.into_iter().collect::<Result<_>>()?,
            args.format.into(),
        );
        if !formats.contains(&format) {
            return Err(unsupported(format));
        }
        Ok(Self {
            stdout: Some(format).filter(|&format| !(args.quiet && format == Format::Text)),
            files,
        })
    }

    pub fn includes(&self, format: Format) -> bool {
        self.stdout == Some(format) || self.files.iter().any(|file| file.1 == format)
    }

    /// Writes every report, or leaves no file.
    pub fn emit(
        &self,
        style: &Style,
        write: impl Fn(Format, &Style, &mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let save = |path: &Path, format| {
            let mut out = BufWriter::new(draft_for(path)?);
            write(format, style, &mut out)?;
            out.into_inner()?
                .persist(path)
                .map(drop)
                .map_err(io::Error::from)
        };
        let saved = self.files.iter().try_for_each(|(path, format)| {
            save(path, *format).map_err(|error| Error::from(error).in_file(path.display()))
        });
        let printed = saved.and_then(|()| {
            self.stdout.map_or(Ok(()), |format| {
                terminal::print(|out| write(format, &terminal::for_stdout(style), out))
            })
        });
        printed.inspect_err(|_| {
            self.files
                .iter()
                .for_each(|(path, _)| _ = fs::remove_file(path))
        })
    }
}
