//! Compare model checkpoints: what was added, removed and reshaped, and how far the values moved.
//!
//! ```no_run
//! use stdiff::{Checkpoint, Format, Options, Style};
//!
//! let before = Checkpoint::open("base/")?;
//! let after = Checkpoint::open("tuned/model.safetensors")?;
//! let mut options = Options::default();
//! options.policy.limits.max_rel_l2 = Some(0.05);
//! options.policy.frozen.push("model.embed_tokens.*".parse()?);
//!
//! let report = stdiff::compare(&before, &after, &options)?;
//! report.write(Format::Text, &Style::default(), std::io::stdout())?;
//! assert!(report.gate.passed);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`compare()`] returns plain data, and [`inspect()`] does the same for one checkpoint. The library
//! never prints and never exits.

#[cfg(target_endian = "big")]
compile_error!("stdiff reads little-endian data in place, and does not support big-endian machines");

// In the order of their dependencies: a module imports only from those above it.
mod text;

mod error;

mod catalog;
mod json;
mod workers;

mod kernel;
mod store;

mod policy;
mod view;

mod family;
mod figures;
mod format;

mod quantized;

mod checkpoint;
mod metadata;
mod structure;

mod align;
mod lora;

mod compare;

mod rematch;

mod explain;

mod diff;

mod gate;
mod inspect;

mod comparison;

mod series;

mod report;

pub use align::RenameRule;
pub use catalog::{Catalog, Dtype, Storage, TensorDescriptor};
pub use checkpoint::{Checkpoint, OpenOptions};
pub use compare::Progress;
pub use comparison::{Report, compare};
pub use diff::{Diff, Input, Options, Summary, Totals};
pub use error::{Error, ErrorKind, Result};
pub use explain::Finding;
pub use figures::{Delta, Outlier, Stats};
pub use gate::{Verdict, Violation};
pub use inspect::{InspectOptions, InspectedTensor, Inspection, inspect};
pub use kernel::instruction_set;
pub use lora::Adapter;
pub use metadata::MetadataChange;
pub use policy::{Allowance, Denial, Kind, Limits, Pattern, PatternMatch, Policy, Rename, Rule};
pub use report::{Format, Sort, Style};
pub use series::{Curve, Series, SeriesOptions, Step, series};
pub use store::HubOptions;
pub use structure::{ComparedAs, RenamedBy, Side, Status, TensorDiff};
