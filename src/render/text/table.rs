//! The table of changed families, in the richest layout that fits.

use std::io;

use super::canvas::{BOLD, CYAN, Canvas, DIM, PLAIN, RED, left, right, width};
use crate::render::model::{Drift, Level, Section, numbers};
use crate::text::plural;

const LEAST_SPARKLINE: usize = 10;
const MOST_SPARKLINE: usize = 64;

struct Column {
    title: &'static str,
    cells: Vec<String>,
    width: usize,
    /// Columns are given up in rising order of this, and never at `u8::MAX`.
    worth: u8,
}

fn columns(rows: &[Drift]) -> Vec<Column> {
    let column = |title, worth, cell: &dyn Fn(&Drift) -> String| {
        let cells: Vec<String> = rows.iter().map(cell).collect();
        let widest = cells
            .iter()
            .map(|cell| width(cell))
            .max()
            .filter(|&widest| widest > 0)?;
        Some(Column {
            title,
            cells,
            width: widest.max(width(title)),
            worth,
        })
    };
    let columns = [
        column("dtype", 3, &|row| {
            row.retyping
                .as_deref()
                .map_or("", |both| both.rsplit(' ').next().unwrap_or(both))
                .to_owned()
        }),
        column("rel L2", u8::MAX, &|row| row.rel_l2()),
        column("max |Δ|", u8::MAX, &|row| numbers::figure(row.max_abs)),
        column("applied", u8::MAX, &|row| {
            row.figure(|delta| delta.applied)
                .map_or(String::new(), |applied| format!("{applied:.2}"))
        }),
        column("Δmean", 1, &|row| {
            numbers::signed(row.figure(|delta| delta.mean))
        }),
        column("Δstd", 1, &|row| {
            numbers::signed(row.figure(|delta| delta.std))
        }),
        column("worst", 2, &|row| row.worst_label.clone()),
    ];
    columns.into_iter().flatten().collect()
}

/// A row's number, and whether it stands under its stem as a heading.
fn arrange(rows: &[Drift], headed: bool) -> Vec<(usize, bool)> {
    let mut groups = foldhash::HashMap::<&str, Vec<usize>>::default();
    let shares = |row: &Drift| headed && !row.leaf.is_empty();
    rows.iter()
        .enumerate()
        .filter(|(_, row)| shares(row))
        .for_each(|(at, row)| groups.entry(&row.stem).or_default().push(at));
    let mut order = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        match groups
            .get(&*row.stem)
            .filter(|group| group.len() > 1 && shares(row))
        {
            Some(group) if group[0] == at => {
                order.extend(group.iter().map(|&member| (member, true)))
            }
            Some(_) => {}
            None => order.push((at, false)),
        }
    }
    order
}

fn label(row: &Drift, under_heading: bool) -> String {
    if under_heading {
        format!("  *{}", row.leaf)
    } else {
        row.name()
    }
}

/// `in_order` keeps rows from being gathered under headings, for a reader who chose their order.
pub(super) fn write(
    canvas: &mut Canvas,
    changed: &Section<Drift>,
    in_order: bool,
) -> io::Result<()> {
    let rows = &changed.rows;
    let mut columns = columns(rows);
    let layers = rows
        .iter()
        .map(|row| row.layers.len())
        .max()
        .unwrap_or(0)
        .min(MOST_SPARKLINE);
    let spark = if layers > 0 {
        layers.max("by layer".len())
    } else {
        0
    };
    let widest = |order: &[(usize, bool)]| {
        order
            .iter()
            .map(|&(at, under)| width(&label(&rows[at], under)))
            .max()
            .unwrap_or(0)
            .max("changed".len())
    };
    let room = |columns: &[Column], spark: usize| {
        let used = 2
            + columns.iter().map(|column| column.width + 2).sum::<usize>()
            + if spark > 0 { spark + 2 } else { 0 };
        canvas.width.saturating_sub(used)
    };
    let mut order = arrange(rows, false);
    if widest(&order) > room(&columns, spark) && !in_order {
        order = arrange(rows, true);
    }
    let least = spark.min(LEAST_SPARKLINE);
    for (worth, spark) in [(1, spark.min(32)), (2, least), (3, least)] {
        if widest(&order) > room(&columns, spark) {
            columns.retain(|column| column.worth != worth);
        }
    }
    let names = widest(&order).min(room(&columns, least));
    let spark = spark.min(room(&columns, 0).saturating_sub(names + 2));
    let cells = |cell: &dyn Fn(&Column) -> &str| {
        columns
            .iter()
            .map(|column| right(cell(column), column.width + 2))
            .collect::<Vec<_>>()
    };

    if !rows.is_empty() {
        let titles =
            cells(&|column| column.title).concat() + if spark >= 8 { "  by layer" } else { "" };
        canvas.signed(' ', &[(&left("changed", names), BOLD), (&titles, DIM)])?;
    }
    let mut heading = None;
    for (at, under) in order {
        let row = &rows[at];
        if under && heading.replace(&row.stem) != Some(&row.stem) {
            canvas.signed(' ', &[(&row.stem, PLAIN), (".*", DIM)])?;
        }
        let (mut sign, mut name) = (if row.nonfinite { '!' } else { '~' }, label(row, under));
        if width(&name) > names {
            canvas.signed(sign, &[(&name, PLAIN)])?;
            (sign, name) = (' ', String::new());
        }
        let (name, line) = (
            left(&name, names),
            format!("  {}", Level::sparkline(&row.layers, spark)),
        );
        let (star, name) = name.split_at(if under && sign != ' ' { 3 } else { 0 });
        let figures: Vec<String> = columns
            .iter()
            .map(|column| right(&column.cells[at], column.width + 2))
            .collect();
        let inks = columns.iter().map(|column| match column.title {
            "rel L2" if row.nonfinite => RED,
            "rel L2" | "applied" => BOLD,
            "max |Δ|" | "dtype" => PLAIN,
            _ => DIM,
        });
        let spans = [(star, DIM), (name, PLAIN)]
            .into_iter()
            .chain(figures.iter().map(String::as_str).zip(inks));
        canvas.signed(sign, &spans.chain([(&*line, CYAN)]).collect::<Vec<_>>())?;
    }
    if changed.hidden > 0 {
        canvas.signed(
            '~',
            &[(
                &format!(
                    "… {} (--top N or --all shows them)",
                    plural(changed.hidden, "more changed tensor")
                ),
                DIM,
            )],
        )?;
    }
    Ok(())
}
