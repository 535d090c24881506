//! Every type that is written as JSON, and nothing else.
//!
//! These are plain data: the pipeline fills them in, and the renderers read them. Their fields are
//! a stored format, and their doc comments are the text of `docs/report.schema.json`.

mod closeup;
mod diff;
mod figures;
mod finding;
mod inspection;
mod report;
mod series;
mod summary;
mod tensor;
mod verdict;

pub(crate) use closeup::CloseupSchema;
pub use closeup::{Closeup, MovedElement, MovedSlice, NonfiniteElement, Slices};
pub use diff::{AppliedMap, Diff, MetadataChange, RenameRule};
pub use figures::{Delta, Estimate, Outlier, Stats};
pub(crate) use figures::{Extent, Profile, finite};
pub use finding::Finding;
pub(crate) use inspection::InspectionSchema;
pub use inspection::{InspectedTensor, Inspection};
pub use report::Report;
pub(crate) use series::SeriesSchema;
pub use series::{Curve, Series, Step};
pub use summary::{Input, ModelDrift, Summary, Totals};
pub use tensor::{ComparedAs, MeasuredAs, RenamedBy, Side, Status, TensorDiff};
pub use verdict::{PatternMatch, StatedLimit, Verdict, Violation};
