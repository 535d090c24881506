//! The one error type: a file, a cause and a next step.

use std::{fmt, io};

use crate::text::{abridge, escape, without_secrets};

/// A tensor's name comes from a file, and a cause may quote one, so either can be of any length.
/// A message shows this much of each.
const MAX_TENSOR_CHARACTERS: usize = 300;
const MAX_CAUSE_CHARACTERS: usize = 2000;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of trouble an [`Error`] reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, shard, repository or revision does not exist.
    NotFound,
    /// The operating system refused a read or a write.
    Io,
    /// A file ends before its data does.
    Truncated,
    /// A file is something else: empty, a web page, an unknown format.
    NotACheckpoint,
    /// A file is a Git LFS pointer, not the object that it stands for.
    LfsPointer,
    /// A file contradicts itself or its format.
    Invalid,
    /// An input is past a documented limit.
    Limit,
    /// A path could mean more than one checkpoint.
    Ambiguous,
    /// An input changed while it was read.
    Changed,
    /// An input is valid, and uses something that stdiff cannot apply.
    Unsupported,
    /// The options or the policy are wrong, or would check nothing.
    Usage,
    /// A server refused a request or could not be reached.
    Remote,
    /// The caller asked for the job to stop.
    Cancelled,
}

/// Why there is no verdict.
///
/// `Display` names the file, the tensor, the cause and the next step, and is safe to print:
/// untrusted text is escaped, and an address loses its password and its query.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    kind: ErrorKind,
    file: Option<String>,
    tensor: Option<String>,
    cause: String,
    advice: String,
}

impl Error {
    /// An error with its cause and what the user should do next.
    pub fn new(kind: ErrorKind, cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            file: None,
            tensor: None,
            cause: cause.into(),
            advice: advice.into(),
        }))
    }

    /// Names the file at fault, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    /// What kind of trouble this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file at fault, if there is one.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The tensor at fault, if there is one.
    pub fn tensor(&self) -> Option<&str> {
        self.0.tensor.as_deref()
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Names the tensor at fault, unless one is named already.
    pub(crate) fn of_tensor(mut self, tensor: &str) -> Self {
        self.0.tensor.get_or_insert_with(|| tensor.to_owned());
        self
    }

    /// Names the setting whose value is at fault.
    pub(crate) fn of_setting(mut self, setting: &str) -> Self {
        self.0.cause = format!("{setting}: {}", self.0.cause);
        self
    }

    /// The options or the policy are wrong.
    pub(crate) fn usage(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, cause, advice)
    }

    /// A file contradicts itself or its format.
    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::new(
            ErrorKind::Invalid,
            cause,
            "the file is damaged or was written wrongly; save or download it again",
        )
    }

    /// An input is past a documented limit.
    pub(crate) fn limit(cause: impl Into<String>) -> Self {
        let advice = "check that the file is intact; the limits are listed in docs/formats.md";
        Self::new(ErrorKind::Limit, cause, advice)
    }

    /// A file has `found` bytes, and needs `expected`.
    pub(crate) fn truncated(expected: u64, found: u64) -> Self {
        let cause = format!("truncated: expected at least {expected} bytes, found {found}");
        Self::cut_short(cause)
    }

    /// A file ends early, and how long it should be is not known.
    pub(crate) fn cut_short(cause: impl Into<String>) -> Self {
        Self::new(
            ErrorKind::Truncated,
            cause,
            "the save or download did not finish; repeat it",
        )
    }

    /// A server refused a request or could not be reached.
    #[cfg(feature = "remote")]
    pub(crate) fn remote(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(ErrorKind::Remote, cause, advice)
    }

    /// A file changed while it was read.
    pub(crate) fn changed() -> Self {
        let advice = "wait until the writer has finished, or compare a copy";
        Self::new(
            ErrorKind::Changed,
            "the file changed while it was being read",
            advice,
        )
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // Our own errors travel through `Read` adapters wrapped in `io::Error`.
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::new(
                ErrorKind::NotFound,
                "no such file or folder",
                "check the path",
            ),
            Err(error) => Self::new(
                ErrorKind::Io,
                error.to_string(),
                "check the path, its permissions and the disk",
            ),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut message = String::new();
        if let Some(file) = self.file() {
            message += &format!("{}: ", escape(file));
        }
        if let Some(tensor) = self.tensor() {
            let tensor = abridge(tensor, MAX_TENSOR_CHARACTERS);
            message += &format!("tensor \"{}\": ", escape(&tensor));
        }
        let cause = abridge(self.cause(), MAX_CAUSE_CHARACTERS);
        message += &format!("{}\n  next: {}", escape(&cause), escape(&self.0.advice));
        f.write_str(&without_secrets(&message))
    }
}

impl std::error::Error for Error {}
