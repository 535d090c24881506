//! What a caller can choose about a report.

use std::path::Path;

/// The width of text where no terminal gives one, so that a log is the same on every machine.
const DEFAULT_WIDTH: usize = 120;

/// The form of a report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal or a log.
    Text,
    /// Every figure, unfolded.
    Json,
    /// For a pull request comment or a job summary.
    Markdown,
    /// JUnit XML, with a test case for each tensor.
    Junit,
    /// One page that works offline.
    Html,
}

impl Format {
    /// The format that a file's extension stands for: `.txt .json .md .xml .html`.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let extension = path.as_ref().extension()?.to_str()?;
        match extension.to_ascii_lowercase().as_str() {
            "txt" => Some(Self::Text),
            "json" => Some(Self::Json),
            "md" => Some(Self::Markdown),
            "xml" => Some(Self::Junit),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }
}

/// The order of the changed rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sort {
    /// By relative L2 distance, highest first.
    #[default]
    Drift,
    /// By the largest difference.
    MaxAbs,
    /// By the number of elements.
    Size,
    /// By name, in natural order.
    Name,
}

/// How text and Markdown are laid out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Style {
    /// Give every tensor its own row, and leave nothing out.
    pub all: bool,
    /// Show at most this many changed rows. The rest are counted.
    pub top: Option<usize>,
    /// Their order.
    pub sort: Sort,
    /// The width of text, in columns.
    pub width: usize,
    /// Colour text with ANSI escapes.
    pub color: bool,
    /// Show an inspection as a tree.
    pub tree: bool,
    /// Show an inspection's metadata.
    pub metadata: bool,
    /// End a comparison's text with the gate's verdict. Turn it off where nothing is gated.
    pub verdict: bool,
    /// The words of a command that looks inside a tensor of this pair, but for the tensor's name.
    /// If there are any, a failing text suggests that command for its worst tensor, and the HTML report
    /// for the tensor that is chosen.
    pub show_command: Vec<String>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            all: false,
            top: None,
            sort: Sort::Drift,
            width: DEFAULT_WIDTH,
            color: false,
            tree: false,
            metadata: false,
            verdict: true,
            show_command: Vec::new(),
        }
    }
}

impl Style {
    pub(super) fn detail(&self) -> Detail {
        if self.all { Detail::All } else { Detail::Brief }
    }

    /// How many rows a ranking shows, where `usual` is its limit without `top` or `all`.
    pub(super) fn ranking_limit(&self, usual: usize) -> usize {
        self.top.unwrap_or(self.detail().limit(usual))
    }
}

/// How much a report spells out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// Like tensors fold into families, and long sections are cut.
    Brief,
    /// Every tensor has its own row, and nothing is cut.
    All,
}

impl Detail {
    /// How many rows a section shows, where `brief` is its limit in a brief report.
    pub fn limit(self, brief: usize) -> usize {
        match self {
            Self::Brief => brief,
            Self::All => usize::MAX,
        }
    }
}
