//! One page that works offline: static markup, style and script, and the report as JSON.
//!
//! No untrusted text is ever markup. The script sets it as text, and the JSON has no `<` in it.

mod diff;
mod heatmap;
mod series;

use std::io::{self, Write};

use serde::Serialize;

pub(super) use diff::write as write_diff;
pub(super) use series::write as write_series;

use super::json;
use crate::text::abridge;

const HEAD: &str = concat!(
    include_str!("head.html"),
    "<style>\n",
    include_str!("page.css"),
    "</style>\n"
);
const COMMON: &str = include_str!("common.js");

/// `screen` is the text report, for viewers that run no script.
fn page(out: &mut dyn Write, screen: &[u8], data: &impl Serialize, script: &str) -> io::Result<()> {
    let screen = abridge(&String::from_utf8_lossy(screen), 100_000)
        .replace('&', "&amp;")
        .replace('<', "&lt;");
    write!(
        out,
        "{HEAD}<main id=\"page\"><pre>{screen}</pre></main>\n<script type=\"application/json\" id=\"data\">\n"
    )?;
    json::write(out, data)?;
    writeln!(out, "</script>\n<script>\n{COMMON}\n{script}</script>")
}

/// Five digits are more than a page shows, and a third of the bytes.
fn brief(value: Option<f64>) -> Option<f64> {
    format!("{:.4e}", value?)
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
}

/// Takes `items` while their JSON fits in `budget` bytes.
fn within<T: Serialize>(mut budget: usize, items: impl Iterator<Item = T>) -> Vec<T> {
    let fits = |item: &T| {
        let mut bytes = Vec::new();
        json::write_compact(&mut bytes, item).is_ok()
            && budget
                .checked_sub(bytes.len() + 6)
                .map(|left| budget = left)
                .is_some()
    };
    items.take_while(fits).collect()
}
