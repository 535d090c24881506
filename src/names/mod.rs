//! Tensor names: their natural order, the families that they fold into, and the patterns and
//! renames that users write for them.

mod family;
mod nearest;
mod order;
mod pattern;
mod pattern_set;
mod rename;
pub(crate) mod roles;
mod sides;

pub(crate) use family::{Family, FoldItem, Parts, SplitPattern, fold};
pub(crate) use nearest::nearest_names;
pub(crate) use order::{natural, sort_by_name};
pub use pattern::Pattern;
pub(crate) use pattern::{Bindings, Template, literal};
pub(crate) use pattern_set::PatternSet;
pub use rename::Rename;
pub(crate) use sides::{Names, Which};
