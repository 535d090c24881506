//! Puts a page together from its style, its scripts, its data and the text report.

use std::io::{self, Write};

use serde::Serialize;

use crate::render::json;
use crate::text::abridge;

/// The text report's part of the page's size.
const MAX_SCREEN_CHARS: usize = 100_000;

const HEAD: &str = include_str!("head.html");
const STYLE: &str = include_str!("page.css");

/// What both pages share. These and a page's own scripts become one script, in the order listed,
/// so each may use the top-level names of those before it.
const COMMON_SCRIPTS: &[&str] = &[
    include_str!("scripts/dom.js"),
    include_str!("scripts/numbers.js"),
    include_str!("scripts/colours.js"),
    include_str!("scripts/widgets.js"),
    include_str!("scripts/heatmap.js"),
];

/// `screen` is the text report, for viewers that run no script.
pub(super) fn write(
    out: &mut dyn Write,
    screen: &[u8],
    data: &impl Serialize,
    scripts: &[&str],
) -> io::Result<()> {
    writeln!(out, "{HEAD}<style>\n{STYLE}</style>")?;
    writeln!(
        out,
        r#"<main id="page"><pre>{}</pre></main>"#,
        inert(screen)
    )?;

    writeln!(out, r#"<script type="application/json" id="data">"#)?;
    json::write(out, data)?;
    writeln!(out, "</script>")?;

    writeln!(out, "<script>")?;
    writeln!(out, r#""use strict";"#)?;
    for script in COMMON_SCRIPTS.iter().chain(scripts) {
        write!(out, "\n{script}")?;
    }
    writeln!(out, "</script>")
}

/// The text report as an element's text.
fn inert(screen: &[u8]) -> String {
    let screen = String::from_utf8_lossy(screen);
    abridge(&screen, MAX_SCREEN_CHARS)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
}
