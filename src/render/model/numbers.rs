//! How figures, sizes and sources are written for people.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::Dtype;
use crate::result::Totals;
use crate::text::escape;

/// Stands for a figure that is undefined. "NaN" is kept for NaN in the data.
pub const UNDEFINED: &str = "n/a";

/// Like C's `%e`, whose two-digit exponents line up.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

/// Three significant digits.
pub fn figure(value: impl Into<Option<f64>>) -> String {
    match value.into() {
        None => UNDEFINED.into(),
        Some(0.0) => "0".into(),
        Some(value) if (0.001..1e5).contains(&value.abs()) => {
            let decimals = (2.0 - (value.abs() * 1.0005).log10().floor()).max(0.0) as usize;
            format!("{value:.decimals$}")
        }
        Some(value) => scientific(value, 2),
    }
}

/// A change, with its sign.
pub fn signed(value: Option<f64>) -> String {
    match value {
        Some(value) if value != 0.0 => format!(
            "{}{}",
            if value > 0.0 { "+" } else { "" },
            scientific(value, 1)
        ),
        other => figure(other),
    }
}

/// A share, which is never shown as 0 unless it is.
pub fn percent(share: Option<f64>) -> String {
    match share.map(|share| share * 100.0) {
        Some(value) if value != 0.0 && !(0.001..1e5).contains(&value) => {
            format!("{}%", scientific(value, 0))
        }
        Some(value) => format!("{}%", figure(value)),
        None => UNDEFINED.into(),
    }
}

/// A measured value, with as many digits as it takes to tell it from `other`.
pub fn distinct(value: f64, other: f64) -> String {
    let rounded = (2..17).filter_map(|decimals| format!("{value:.decimals$e}").parse::<f64>().ok());
    let close = |shown: &f64| (shown - value).abs() <= (value - other).abs() / 4.0;
    format!("{:?}", rounded.into_iter().find(close).unwrap_or(value))
}

fn scaled(count: u64, units: [&str; 5]) -> String {
    let step = (0..4)
        .find(|&step| (count as f64) < 999.95 * 1000f64.powi(step))
        .unwrap_or(4);
    let value = count as f64 / 1000f64.powi(step);
    let decimals = if step == 0 {
        0
    } else if value < 9.995 {
        2
    } else {
        1
    };
    format!("{value:.decimals$}{}", units[step as usize])
}

/// "134.5M params".
pub fn parameters(count: u64) -> String {
    format!(
        "{} param{}",
        scaled(count, ["", "K", "M", "B", "T"]),
        if count == 1 { "" } else { "s" }
    )
}

/// "269.0 MB".
pub fn bytes(count: u64) -> String {
    scaled(count, [" B", " kB", " MB", " GB", " TB"])
}

/// The dtypes of a checkpoint, those with most parameters first.
pub fn dtypes(totals: &BTreeMap<Dtype, Totals>) -> String {
    let mut dtypes: Vec<_> = totals.iter().collect();
    dtypes.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.elements));
    let names: Vec<_> = dtypes
        .iter()
        .take(3)
        .map(|(dtype, _)| escape(dtype.name()))
        .collect();
    names.join(" ") + if dtypes.len() > 3 { " …" } else { "" }
}

/// Text in which a path into the Hub's cache is written as the repository that it holds.
pub fn shortened(text: &str) -> Cow<'_, str> {
    static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[!-~]*models--([-.0-9A-Z_a-z]+?)--([-.0-9A-Z_a-z]+)[/\\]snapshots[/\\]([0-9a-f]{7})[0-9a-f]{33}")
            .expect("a valid regex")
    });
    if text.contains("models--") {
        SNAPSHOT.replace_all(text, "$1/$2@$3")
    } else {
        text.into()
    }
}

/// A checkpoint's name, with the commit that it was pinned to.
pub fn source(source: &str, revision: Option<&str>) -> String {
    let pinned = revision
        .filter(|commit| !source.contains(commit))
        .map_or(String::new(), |commit| format!(" @{commit:.12}"));
    escape(&format!("{}{pinned}", shortened(source))).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_size() {
        assert_eq!(
            [0.154296875, 0.0859, 0.99999, 1234.5, 2.2e-5].map(figure),
            ["0.154", "0.0859", "1.00", "1234", "2.20e-05"]
        );
        assert_eq!(
            [0.0858, 0.0, 3e-9, 0.328].map(|share| percent(Some(share))),
            ["8.58%", "0%", "3e-07%", "32.8%"]
        );
        assert_eq!(
            [134_515_008, 7_241_732_096, 999_999, 12].map(parameters),
            ["134.5M params", "7.24B params", "1.00M params", "12 params"]
        );
        assert_eq!(
            [distinct(0.0500004, 0.05), distinct(0.32812, 0.05)],
            ["0.0500004", "0.328"]
        );
    }
}
