//! Where reports go: checked before the slow work, written atomically, and never over an input.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use stdiff::{Error, ErrorKind, Format, Result, Style};
use tempfile::NamedTempFile;

use super::args::OutputArgs;
use super::inputs::{folder_of, is_input};
use super::terminal;

/// Writes a command's result in one format.
type Render<'a> = &'a dyn Fn(Format, &Style, &mut dyn Write) -> io::Result<()>;

/// Every report that a run was asked for.
pub struct Outputs {
    /// `None` if nothing is to be printed.
    stdout: Option<Format>,
    files: Vec<ReportFile>,
}

impl Outputs {
    /// Checks every path, and removes earlier reports, so that a run without a verdict leaves no
    /// pass behind. `supported` are the formats that the command has.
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

    /// Writes every report, or leaves no file.
    pub fn emit(
        &self,
        style: &Style,
        render: impl Fn(Format, &Style, &mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let outcome = self.write_all(style, &render);
        if outcome.is_err() {
            for file in &self.files {
                // This fails for those that were not written.
                let _ = fs::remove_file(&file.path);
            }
        }
        outcome
    }

    /// Stdout comes last, because what is printed cannot be taken back.
    fn write_all(&self, style: &Style, render: Render) -> Result<()> {
        for file in &self.files {
            file.save(style, render)
                .map_err(|error| Error::from(error).in_file(file.path.display()))?;
        }
        if let Some(format) = self.stdout {
            let style = terminal::style_for_stdout(style);
            terminal::print(|out| render(format, &style, out))?;
        }
        Ok(())
    }
}

/// One `-o FILE`.
struct ReportFile {
    path: PathBuf,
    format: Format,
}

impl ReportFile {
    /// Checks that a report can be written to `path`, and removes the one that is there.
    fn prepare(path: &Path, supported: &[Format], inputs: &[&Path]) -> Result<Self> {
        if is_input(path, inputs) {
            return Err(Error::new(
                ErrorKind::Usage,
                "this is an input, and a report would replace it",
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
        // Unlike `exists`, this sees a link that leads nowhere.
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path)?;
        }
        check_writable(path)?;
        check_supported(format, supported)?;
        Ok(Self {
            path: path.to_owned(),
            format,
        })
    }

    /// Gives a finished report its name in one step. An existing link is replaced, not followed.
    fn save(&self, style: &Style, render: Render) -> io::Result<()> {
        let mut out = BufWriter::new(draft_for(&self.path)?);
        render(self.format, style, &mut out)?;
        let draft = out.into_inner()?;
        draft.persist(&self.path)?;
        Ok(())
    }
}

/// A temporary file beside `path`, which is removed unless it is persisted.
fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    // A file that `tempfile` itself creates would be readable by its owner alone.
    tempfile::Builder::new()
        .prefix(".stdiff-")
        .make_in(folder_of(path), |draft| File::create_new(draft))
}

fn check_writable(path: &Path) -> Result<()> {
    match draft_for(path) {
        Ok(_draft) => Ok(()),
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
