//! The stages.

mod align;
mod coverage;
mod diff;
mod explain;
mod gate;
mod inspect;
mod measure;
mod metadata;
mod rematch;
mod series;

pub use diff::{Options, compare};
pub use inspect::{InspectOptions, inspect};
pub use measure::Progress;
pub use series::{SeriesOptions, series};
