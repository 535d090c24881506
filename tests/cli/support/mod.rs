//! The harness. A test builds small models, saves them in a folder, runs the binary there, and
//! asserts on what comes back:
//!
//! ```ignore
//! use crate::support::{Model, Tensor, TestDir};
//!
//! #[test]
//! fn an_added_tensor_fails_unless_it_is_allowed() {
//!     let before = Model::llama(2);
//!     let after = before.clone().with("head", Tensor::floats(&[1.0, 2.0]));
//!     let dir = TestDir::with_models(&before, &after);
//!
//!     assert_eq!(dir.json("a b").violations(), ["head added"]);
//!     dir.run("a b --allow added").assert_success();
//! }
//! ```
//!
//! | to | use |
//! |---|---|
//! | make weights | [`Tensor`], [`Model`] |
//! | make a safetensors file that no writer would | [`raw_safetensors`] |
//! | read a file that another library wrote | [`read_fixture`], [`TestDir::in_fixtures`] |
//! | run the binary, and check its exit code and text | [`TestDir::run`], [`Outcome`] |
//! | check a figure, a violation or a finding | [`TestDir::json`], [`JsonReport`] |
//! | serve files, or fail to | [`server::Server`], [`hub::FakeHub`], [`bucket::FakeBucket`] |
//!
//! # Conventions
//!
//! - A test checks one behaviour, and is named for it.
//! - `a` is the checkpoint before, and `b` the one after.
//! - A failure must say which case failed. The assertions of [`Outcome`] print the command line, so
//!   a loop over flags or paths needs nothing more. Any other loop names its case in the message.
//! - The `safetensors` crate writes and reads every well-formed safetensors file, so that stdiff is
//!   checked against code that is not its own.
//! - The suite runs unoptimized. Keep a tensor small unless its size is the point.

mod assertions;
#[cfg(feature = "buckets")]
pub mod bucket;
mod fixtures;
#[cfg(feature = "remote")]
pub mod hub;
mod json_report;
mod model;
mod outcome;
#[cfg(feature = "remote")]
pub mod server;
mod tensor;
mod test_dir;

pub use assertions::{assert_contains, assert_empty, assert_lacks, assert_near};
pub use fixtures::{LFS_POINTER, fixture_cases, fixture_path, offset_of, read_fixture};
pub use json_report::JsonReport;
pub use model::{Model, raw_safetensors};
pub use outcome::Outcome;
pub use tensor::Tensor;
pub use test_dir::TestDir;
