//! One page that works offline: static markup, style and script, and the report as JSON.
//!
//! No untrusted text is ever markup. The script sets it as text, and the JSON has no `<` in it.
//!
//! The Rust files here choose a page's data, and the files in `scripts/` draw it in the browser.
//! The structs that derive `Serialize` are the contract between the two.

mod diff;
mod experts;
mod facts;
mod grid;
mod heatmap;
mod list;
mod pack;
mod page;
mod series;
mod size;
mod state;
mod table;

pub(super) use diff::write as write_diff;
pub(super) use series::write as write_series;
