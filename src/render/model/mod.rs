//! What the reports for people show: folded, ranked and counted, with every text made inert.
//!
//! [`DiffView`] and [`SeriesView`] gather the sections, each of which is built in a file of its own.
//! Nothing here knows of widths, colours or markup.

mod changed;
mod diff;
mod dtypes;
mod families;
mod findings;
mod inputs;
mod metadata;
pub mod numbers;
mod pooled;
mod renames;
mod section;
mod series;
mod sign;
pub mod sparkline;
mod structure;
mod subtree;
mod tally;
mod tree;
pub mod violation_text;
mod violations;

pub use changed::ChangedRow;
pub use diff::DiffView;
pub use families::fold_tensors;
pub use findings::{FindingRow, finding_rows};
pub use inputs::{InputRow, shorten_hub_paths, source_name};
pub use metadata::{KeyChange, key_changes};
pub use pooled::PooledStats;
pub use section::{Entry, Section};
pub use series::{FamilyCurve, SeriesView, StepRow};
pub use sign::Sign;
pub use structure::Structure;
pub use tally::Tally;
pub use tree::{Node, Tree};
pub use violations::ViolationRow;
