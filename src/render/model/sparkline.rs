//! Drift over layers or steps, as a line of one symbol for each.

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One layer or step in a sparkline, in rising order of what deserves attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Absent, or without a figure.
    Unknown,
    Unchanged,
    /// The bar's height, from 1 to 8, on one scale for all rows.
    Moved(u8),
    Nonfinite,
}

impl Level {
    /// The bar for `drift`, where `scale` is the drift of a full bar.
    pub(super) fn moved(drift: f64, scale: f64) -> Self {
        let full = BARS.len() as f64;
        let height = (drift / scale * full).ceil();
        if height.is_nan() {
            return Self::Moved(1);
        }
        Self::Moved(height.clamp(1.0, full) as u8)
    }

    fn symbol(self) -> char {
        match self {
            Self::Unknown => '?',
            Self::Unchanged => '·',
            Self::Moved(height) => BARS[usize::from(height - 1)],
            Self::Nonfinite => '!',
        }
    }
}

/// At most `width` symbols, and at least one if there are levels. Each stands for the highest of
/// as many levels as that takes.
pub fn draw(levels: &[Level], width: usize) -> String {
    let levels_per_symbol = levels.len().div_ceil(width.max(1)).max(1);
    levels
        .chunks(levels_per_symbol)
        .filter_map(|chunk| chunk.iter().max())
        .map(|level| level.symbol())
        .collect()
}
