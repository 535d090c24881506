//! Turns the flags for output into the library's types.

use stdiff::{Format, Sort, Style};

use super::args::{FormatArg, OutputArgs, RowArgs, SortArg};
use super::terminal::Verbosity;

impl OutputArgs {
    pub fn verbosity(&self) -> Verbosity {
        if self.quiet {
            Verbosity::Quiet
        } else {
            Verbosity::Normal
        }
    }
}

impl RowArgs {
    pub fn style(&self) -> Style {
        let mut style = Style::default();
        style.all = self.all;
        style.top = self.top;
        style.sort = self.sort.into();
        style
    }
}

impl From<SortArg> for Sort {
    fn from(sort: SortArg) -> Self {
        match sort {
            SortArg::Drift => Self::Drift,
            SortArg::MaxAbs => Self::MaxAbs,
            SortArg::Size => Self::Size,
            SortArg::Name => Self::Name,
        }
    }
}

impl From<FormatArg> for Format {
    fn from(format: FormatArg) -> Self {
        match format {
            FormatArg::Text => Self::Text,
            FormatArg::Json => Self::Json,
            FormatArg::Markdown => Self::Markdown,
            FormatArg::Junit => Self::Junit,
            FormatArg::Html => Self::Html,
        }
    }
}
