//! Tensor names: their natural order, the families that they fold into, and the patterns and
//! renames that users write for them.

mod family;
mod order;
mod pattern;
mod rename;

pub(crate) use family::{Family, Parts, fold};
pub(crate) use order::{natural, sort_by_name};
pub use pattern::Pattern;
pub(crate) use pattern::literal;
pub use rename::Rename;
