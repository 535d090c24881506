//! The stages of a comparison, and the jobs that run them.
//!
//! Each stage takes the last one's value and returns its own. Start at [`compare`], in `diff.rs`.

// What the stages share.
mod content;
mod needs_elements;
mod options;
mod pairing;
mod settings;
mod show_command;

// The stages, in the order in which they run. Each may use those above it.
mod align;

mod select;

mod structure;

mod measure;

// No stage: the search for equal tensors, which `rematch`, `ties` and `explain` share.
mod twins;

mod rematch;

mod listing;

mod unlisted;

mod ties;

mod explain;

// The parts of a diff that are about the checkpoints as wholes.
mod metadata;
mod prefix_hint;
mod replicas;
mod summary;
mod whole;

mod gate;

// The jobs.
mod diff;
mod fingerprint;
mod inspect;
mod series;
mod show;
mod weights;
mod write_policy;

pub use diff::{compare, compare_in_parts, measure_part};
pub use fingerprint::{Fingerprint, FingerprintOptions, fingerprint};
pub use inspect::{InspectOptions, inspect};
pub use measure::Executor;
pub use options::{Options, Progress};
pub use series::{SeriesOptions, series};
pub use settings::Settings;
pub use show::{ShowOptions, show};
pub use weights::Weights;
pub use write_policy::{PolicyOptions, write_policy};
