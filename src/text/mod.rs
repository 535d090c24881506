//! Text that stdiff did not write: how it is read, and how it is shown without harm.

mod decimal;
mod escape;
pub(crate) mod json;
mod phrases;
mod secrets;

use std::borrow::Cow;

pub(crate) use decimal::{Decimal, PERCENT_PLACES};
pub(crate) use escape::{escape, is_unsafe, opens_command};
pub(crate) use phrases::{abridge, plural, some_of};
pub use secrets::without_secrets;

/// The text of a file that a person may have saved, with or without a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
