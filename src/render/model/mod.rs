//! What the reports for people show: folded, ranked and counted.
//!
//! [`DiffView`] and [`SeriesView`] gather the sections, each of which is built in a file of its own.
//! Nothing here knows of widths, colours or markup.
//!
//! # Untrusted text
//!
//! A `String` that is built here is inert. A value of `result` that is handed on, such as
//! [`DiffView::report`] or [`Tree::first_member`], is raw, and an output must escape what it takes
//! from one. Two rules keep that simple:
//!
//! - `text::escape` is idempotent. When in doubt, call it: the text canvas does so for every span.
//! - `names::literal` is not, because it quotes backslashes. A tensor's name goes through it exactly
//!   once: directly, or in `Family::pattern`.

mod changed;
mod diff;
mod drift;
mod dtypes;
mod failed;
mod families;
mod findings;
mod inputs;
mod maps;
mod metadata;
pub mod numbers;
mod pooled;
mod rank;
mod renames;
mod section;
mod series;
mod sign;
pub mod sparkline;
mod step_labels;
mod structure;
mod subtree;
mod tally;
mod tree;
mod verdict;
pub mod violation_text;
mod violations;

pub use changed::ChangedRow;
pub use diff::DiffView;
pub use drift::drift_text;
pub use families::fold_tensors;
pub use findings::{FindingRow, finding_rows};
pub use inputs::{InputRow, shorten_hub_paths, source_name};
pub use metadata::{KeyChange, key_changes};
pub use pooled::PooledStats;
pub use rank::{Rank, Tier};
pub use section::{Entry, Section};
pub use series::{FamilyCurve, SeriesView, StepRow};
pub use sign::Sign;
pub use structure::{Structure, chosen_axes};
pub use tally::Tally;
pub use tree::{Node, Tree};
pub use verdict::VerdictView;
pub use violations::ViolationRow;
