//! The pictures of the `show` screen: a map of where the tensor moved, and the spread of Δ.

use super::panel::{Column, Panel, cell};
use crate::render::model::numbers;
use crate::render::text::columns::{align_right, width};
use crate::render::text::span::{CYAN, DIM, Ink, RED, YELLOW};
use crate::result::{Extent, Profile};

/// From a small share of the tensor's largest distance to all of it.
const SHADES: [&str; 4] = ["░░", "▒▒", "▓▓", "██"];
const UNCHANGED: &str = "··";
const NONFINITE: &str = "!!";
/// A flattened tensor's map wraps after as many cells as a matrix's has across.
const FLAT_CELLS_PER_LINE: u64 = 16;

/// The ends of a bar, by eighths of a column.
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
/// The columns of the histogram's longest bar.
const HISTOGRAM_WIDTH: usize = 16;
/// With its titles, the histogram is then no higher than the map.
const MAX_OCTAVES: usize = 15;

/// A bar for a `share` of `columns`. It is empty only for a share of 0.
pub fn bar(share: f64, columns: usize) -> String {
    let eighths = (share * (columns * EIGHTHS.len()) as f64).ceil() as usize;
    "█".repeat(eighths / EIGHTHS.len()) + EIGHTHS[eighths % EIGHTHS.len()]
}

/// Each line starts with the index of its first row, or of its first element.
pub fn map(profile: &Profile) -> Panel {
    let Extent {
        rows,
        columns,
        cell_rows,
        cell_columns,
    } = profile.extent;
    let is_flat = columns == 1;
    let cells_per_line = if is_flat {
        FLAT_CELLS_PER_LINE
    } else {
        columns.div_ceil(cell_columns)
    };
    let indices_per_line = if is_flat {
        cell_rows * cells_per_line
    } else {
        cell_rows
    };
    let remark = if is_flat {
        format!("max |Δ| in runs of {cell_rows}")
    } else {
        format!("max |Δ| in cells of {cell_rows} × {cell_columns}")
    };

    let mut panel = Panel::titled("map", &remark);
    let index_width = width(&rows.to_string());
    for (line, shades) in (0..).zip(profile.cells.as_bytes().chunks(cells_per_line as usize)) {
        let first = (line * indices_per_line).to_string();
        let mut cells = vec![cell(align_right(&first, index_width) + " ", DIM)];
        for &shade in shades {
            cells.push(cell(symbol(shade), ink(shade)));
        }
        panel = panel.with_line(cells);
    }
    panel
}

/// For a character of [`Profile::cells`].
fn symbol(shade: u8) -> &'static str {
    match shade {
        b'A'..=b'Z' => {
            let letters = usize::from(b'Z' - b'A') + 1;
            SHADES[usize::from(shade - b'A') * SHADES.len() / letters]
        }
        b'!' => NONFINITE,
        _ => UNCHANGED,
    }
}

fn ink(shade: u8) -> Ink {
    match symbol(shade) {
        UNCHANGED => DIM,
        NONFINITE => RED,
        darkest if SHADES.last() == Some(&darkest) => YELLOW,
        _ => CYAN,
    }
}

/// How many values moved by an amount between two powers of two.
struct Octave {
    /// Where it starts. `None` for the lowest, which has all that is smaller too.
    from: Option<f64>,
    fell: u64,
    rose: u64,
}

impl Octave {
    fn count(&self) -> u64 {
        self.fell + self.rose
    }
}

/// `None` if only NaN or infinity changed.
pub fn spread(profile: &Profile) -> Option<Panel> {
    let octaves = octaves(profile);
    let peak = octaves.iter().map(Octave::count).max()?;
    let each = |text: fn(&Octave) -> String| octaves.iter().map(text);
    let bars = octaves
        .iter()
        .map(|octave| bar(octave.count() as f64 / peak as f64, HISTOGRAM_WIDTH));
    Some(
        Panel::titled("spread", "values, by how far they moved").with_table(&[
            Column::of_figures(
                "|Δ| from",
                each(|octave| numbers::figure(octave.from.unwrap_or(0.0))),
            ),
            Column::of_figures("fell", each(|octave| octave.fell.to_string())),
            Column::of_figures("rose", each(|octave| octave.rose.to_string())),
            Column::of_text("", CYAN, bars),
        ]),
    )
}

/// The largest first, down to the last that has any values.
fn octaves(profile: &Profile) -> Vec<Octave> {
    // The bin of the smallest normal `f32` has every distance that is smaller, too.
    let bin_of_tiny = (f32::MIN_EXP - 1 - profile.exponent).max(0) as usize;
    let bins = profile.fell.len();
    let lowest = bins
        .saturating_sub(MAX_OCTAVES)
        .max(bin_of_tiny)
        .min(bins - 1);
    let mut octaves = Vec::new();
    for bin in (lowest + 1..profile.fell.len()).rev() {
        octaves.push(Octave {
            from: Some(2f64.powi(profile.exponent + bin as i32)),
            fell: profile.fell[bin],
            rose: profile.rose[bin],
        });
    }
    octaves.push(Octave {
        from: None,
        fell: profile.fell[..=lowest].iter().sum(),
        rose: profile.rose[..=lowest].iter().sum(),
    });
    while octaves.last().is_some_and(|octave| octave.count() == 0) {
        octaves.pop();
    }
    octaves
}
