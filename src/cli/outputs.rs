//! Where reports go: checked before the slow work, written atomically, and never over an input.
//!
//! A file is only ever replaced by a whole report. The one exception is an earlier verdict, which is
//! removed at the start, so that a run that ends without one leaves no pass behind.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use stdiff::{Error, ErrorKind, Format, Result, Style};
use tempfile::NamedTempFile;

use super::args::OutputArgs;
use super::existing::Existing;
use super::inputs::{folder_of, is_input};
use super::{draft, terminal};

/// Writes a command's result in one format.
type Render<'a> = &'a dyn Fn(Format, &Style, &mut dyn Write) -> io::Result<()>;

/// Every report that a run was asked for.
pub struct Outputs {
    /// `None` if nothing is to be printed.
    stdout: Option<Format>,
    files: Vec<ReportFile>,
}

impl Outputs {
    /// Checks every path, and removes earlier verdicts. `supported` are the command's formats.
    pub fn prepare(args: &OutputArgs, supported: &[Format], inputs: &[&Path]) -> Result<Self> {
        // All are prepared before the first failure is reported, so that none keeps an earlier
        // run's report.
        let mut prepared = Vec::new();
        for path in &args.output {
            let file = ReportFile::prepare(path, supported, inputs);
            prepared.push(file.map_err(|error| error.in_file(path.display())));
        }
        let files = prepared.into_iter().collect::<Result<_>>()?;

        let format = Format::from(args.format);
        check_supported(format, supported)?;
        let is_silenced = args.quiet && format == Format::Text;
        let stdout = if is_silenced { None } else { Some(format) };
        Ok(Self { stdout, files })
    }

    pub fn includes(&self, format: Format) -> bool {
        self.stdout == Some(format) || self.files.iter().any(|file| file.format == format)
    }

    /// Writes every report. Stdout comes last, because what is printed cannot be taken back.
    pub fn emit(
        &self,
        style: &Style,
        render: impl Fn(Format, &Style, &mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if !self.files.is_empty() {
            draft::uninterrupted(|| self.save_files(style, &render))?;
        }
        if let Some(format) = self.stdout {
            let style = terminal::style_for_stdout(style);
            terminal::print(|out| render(format, &style, out))?;
        }
        Ok(())
    }

    /// No file is replaced until all the reports are whole. A link is replaced, not followed.
    fn save_files(&self, style: &Style, render: Render) -> Result<()> {
        let mut drafts = Vec::new();
        for file in &self.files {
            let draft = file.draft(style, render);
            drafts.push(draft.map_err(|error| file.error(error))?);
        }
        for (file, draft) in self.files.iter().zip(drafts) {
            draft
                .persist(&file.path)
                .map_err(|refusal| file.error(refusal.error))?;
        }
        Ok(())
    }
}

/// For a command line that clap refused, and so gave no paths for: removes the earlier verdict at
/// each `-o`. The run already ends with an error, so one more is not reported.
pub fn remove_verdicts_named_in(mut args: impl Iterator<Item = OsString>) {
    while let Some(arg) = args.next() {
        let path = match arg.to_str().and_then(after_output_flag) {
            None => None,
            Some("") => args.next(),
            Some(attached) => Some(attached.strip_prefix('=').unwrap_or(attached).into()),
        };
        if let Some(path) = path {
            let _ = remove_verdict(Path::new(&path));
        }
    }
}

/// What follows the flag, if `arg` starts with a spelling of `--output`.
fn after_output_flag(arg: &str) -> Option<&str> {
    let spellings = ["--output", "-o", "-qo"];
    spellings.iter().find_map(|flag| arg.strip_prefix(flag))
}

fn remove_verdict(path: &Path) -> io::Result<()> {
    if Existing::at(path) == Existing::Verdict {
        fs::remove_file(path)?;
    }
    Ok(())
}

/// One `-o FILE`.
struct ReportFile {
    path: PathBuf,
    format: Format,
}

impl ReportFile {
    /// Checks that a report can be written to `path`, and removes an earlier verdict.
    fn prepare(path: &Path, supported: &[Format], inputs: &[&Path]) -> Result<Self> {
        if is_input(path, inputs) {
            return Err(Error::new(
                ErrorKind::Usage,
                "this is an input, or lies in one, and a report would replace it",
                "give -o another path",
            ));
        }
        let Some(format) = Format::of_path(path) else {
            return Err(Error::new(
                ErrorKind::Usage,
                "no report format has this extension",
                "use .txt, .json, .md, .xml or .html",
            ));
        };
        remove_verdict(path)?;
        check_writable(path)?;
        check_supported(format, supported)?;
        Ok(Self {
            path: path.to_owned(),
            format,
        })
    }

    fn draft(&self, style: &Style, render: Render) -> io::Result<NamedTempFile> {
        let mut out = BufWriter::new(draft::create_beside(&self.path)?);
        render(self.format, style, &mut out)?;
        Ok(out.into_inner()?)
    }

    fn error(&self, error: io::Error) -> Error {
        Error::from(error).in_file(self.path.display())
    }
}

pub fn check_writable(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(Error::new(
            ErrorKind::Usage,
            "this is a folder",
            "give -o the path of a file",
        ));
    }
    // This file has no name, so Ctrl-C cannot leave it behind.
    match tempfile::tempfile_in(folder_of(path)) {
        Ok(_file) => Ok(()),
        Err(error) => Err(Error::new(
            ErrorKind::Usage,
            format!("cannot write here: {}", error.kind()),
            "create the folder, or give -o another path",
        )),
    }
}

fn check_supported(format: Format, supported: &[Format]) -> Result<()> {
    if supported.contains(&format) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Usage,
        format!("this command has no {format:?} report"),
        format!("use one of {supported:?}").to_lowercase(),
    ))
}
