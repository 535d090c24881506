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
compile_error!(
    "stdiff reads little-endian data in place, and does not support big-endian machines"
);

// In the order of their dependencies: a module imports only from those above it. The blank lines
// keep rustfmt from sorting them. docs/architecture.md says what each is for.
mod text;

mod error;

mod workers;

mod names;

mod catalog;

mod kernel;

mod store;

mod view;

mod policy;

mod checkpoint;

mod transform;

mod result;

mod pipeline;

mod render;

pub use catalog::{Catalog, Dtype, Storage, TensorDescriptor};
pub use checkpoint::{ByteSource, Checkpoint, CheckpointBuilder, Element, Layout, OpenOptions};
pub use error::{Error, ErrorKind, Result};
pub use kernel::instruction_set;
pub use names::{Pattern, Rename};
pub use pipeline::{
    Executor, Fingerprint, FingerprintOptions, InspectOptions, Options, PolicyOptions, Progress,
    SeriesOptions, Settings, ShowOptions, Weights, compare, compare_in_parts, fingerprint, inspect,
    measure_part, series, show, write_policy,
};
pub use policy::{Allowance, Denial, Kind, Limits, Map, Policy, Rule, Setting, SettingKind};
pub use render::{Format, Sort, Style};
pub use result::{
    AppliedMap, Closeup, ComparedAs, Curve, Delta, Diff, Estimate, Finding, Input, InspectedTensor,
    Inspection, MeasuredAs, MetadataChange, ModelDrift, MovedElement, MovedSlice, NonfiniteElement,
    Outlier, PatternMatch, RenameRule, RenamedBy, Report, Series, Side, Slices, StatedLimit, Stats,
    Status, Step, Summary, TensorDiff, Totals, Verdict, Violation,
};
pub use store::{BucketOptions, HubOptions};
pub use text::without_secrets;
pub use transform::Adapter;
