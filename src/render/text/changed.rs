//! The table of changed families, in the richest layout that fits.

use std::io;

use super::canvas::{Canvas, GUTTER};
use super::columns::{SPACER, SPACING, align_left, align_right, max_width, width};
use super::span::{BOLD, DIM, Ink, PLAIN, RED, bold, cyan, dim, inked, plain};
use crate::render::group::group_by;
use crate::render::model::{ChangedRow, Section, Sign, sparkline};
use crate::render::style::Sort;
use crate::text::plural;

const NAME_TITLE: &str = "changed";
const SPARKLINE_TITLE: &str = "by layer";

/// Starts a row under a heading, and stands for the heading's stem.
const STEM_MARK: &str = "  *";

/// More layers than this share the sparkline's symbols.
const MAX_SPARKLINE: usize = 64;
/// Δmean and Δstd are given up to keep the sparkline this wide.
const PREFERRED_SPARKLINE: usize = 32;
/// Every column that can go is given up, and long names get a line of their own, to keep this much.
const MIN_SPARKLINE: usize = 10;

pub fn write(canvas: &mut Canvas, changed: &Section<ChangedRow>, sort: Sort) -> io::Result<()> {
    if !changed.rows.is_empty() {
        Table::fitted(&changed.rows, sort, canvas.width).write(canvas)?;
    }
    if changed.hidden > 0 {
        let more = plural(changed.hidden, "more changed tensor");
        let line = format!("… {more} (--top N or --all shows them)");
        canvas.signed(Sign::Changed, &[dim(&line)])?;
    }
    Ok(())
}

/// A row has its name, a cell of each column, and its sparkline.
struct Table<'a> {
    rows: &'a [ChangedRow<'a>],
    blocks: Vec<Block<'a>>,
    columns: Vec<Column>,
    name_width: usize,
    sparkline_width: usize,
}

impl<'a> Table<'a> {
    /// The table in full, and then with one thing after another given up until it fits.
    fn fitted(rows: &'a [ChangedRow<'a>], sort: Sort, screen_width: usize) -> Self {
        let mut table = Self::full(rows);
        // Headings gather rows out of their order, which a reader who chose one does not want.
        if sort == Sort::Drift && !table.fits(screen_width, MAX_SPARKLINE) {
            table.gather_under_headings();
        }
        if !table.fits(screen_width, PREFERRED_SPARKLINE) {
            table.remove(Field::MeanDelta);
            table.remove(Field::StdDelta);
        }
        if !table.fits(screen_width, MIN_SPARKLINE) {
            table.remove(Field::Worst);
        }
        if !table.fits(screen_width, MIN_SPARKLINE) {
            table.remove(Field::Dtype);
        }
        table.squeeze(screen_width);
        table
    }

    fn full(rows: &'a [ChangedRow<'a>]) -> Self {
        let blocks = vec![Block {
            heading: None,
            rows: (0..rows.len()).collect(),
        }];
        let columns = Field::ALL
            .iter()
            .filter_map(|&field| Column::new(field, rows));
        let sparkline_width = match rows.iter().map(|row| row.layers.len()).max() {
            None | Some(0) => 0,
            Some(layers) => layers.clamp(SPARKLINE_TITLE.len(), MAX_SPARKLINE),
        };
        Self {
            rows,
            name_width: name_width(rows, &blocks),
            blocks,
            columns: columns.collect(),
            sparkline_width,
        }
    }

    /// Whether every name fits beside a sparkline that is cut to `sparkline_limit`.
    fn fits(&self, screen_width: usize, sparkline_limit: usize) -> bool {
        self.name_width <= self.room_for_names(screen_width, sparkline_limit)
    }

    fn room_for_names(&self, screen_width: usize, sparkline_limit: usize) -> usize {
        let sparkline = match self.sparkline_width.min(sparkline_limit) {
            0 => 0,
            symbols => SPACING + symbols,
        };
        screen_width.saturating_sub(GUTTER + self.columns_width() + sparkline)
    }

    fn columns_width(&self) -> usize {
        self.columns.iter().map(|column| column.width).sum()
    }

    /// Rows that share a stem move up to the first of them, under the stem as a heading.
    fn gather_under_headings(&mut self) {
        let rows = self.rows;
        let groups = group_by(0..rows.len(), |&index| {
            if rows[index].leaf.is_empty() {
                BlockKey::Alone(index)
            } else {
                BlockKey::Stem(&rows[index].stem)
            }
        });
        self.blocks.clear();
        for group in groups {
            let heading = match group.key {
                BlockKey::Stem(stem) if group.members.len() > 1 => Some(stem),
                _ => None,
            };
            let rows = group.members;
            self.blocks.push(Block { heading, rows });
        }
        self.name_width = name_width(rows, &self.blocks);
    }

    fn remove(&mut self, field: Field) {
        self.columns.retain(|column| column.field != field);
    }

    /// Names get the room that the shortest sparkline leaves, and the sparkline what is left then.
    fn squeeze(&mut self, screen_width: usize) {
        let room_for_names = self.room_for_names(screen_width, MIN_SPARKLINE);
        self.name_width = self.name_width.min(room_for_names);
        let used = GUTTER + self.name_width + self.columns_width() + SPACING;
        self.sparkline_width = self.sparkline_width.min(screen_width.saturating_sub(used));
    }

    fn write(&self, canvas: &mut Canvas) -> io::Result<()> {
        self.write_titles(canvas)?;
        for block in &self.blocks {
            if let Some(stem) = block.heading {
                canvas.signed(Sign::Blank, &[plain(stem), dim(".*")])?;
            }
            for &index in &block.rows {
                self.write_row(canvas, block, index)?;
            }
        }
        Ok(())
    }

    fn write_titles(&self, canvas: &mut Canvas) -> io::Result<()> {
        let name = align_left(NAME_TITLE, self.name_width);
        let mut titles = String::new();
        for column in &self.columns {
            titles += &align_right(column.field.title(), column.width);
        }
        if self.sparkline_width >= SPARKLINE_TITLE.len() {
            titles += SPACER;
            titles += SPARKLINE_TITLE;
        }
        canvas.signed(Sign::Blank, &[bold(&name), dim(&titles)])
    }

    fn write_row(&self, canvas: &mut Canvas, block: &Block, index: usize) -> io::Result<()> {
        let row = &self.rows[index];
        let mut sign = if row.nonfinite {
            Sign::Alarm
        } else {
            Sign::Changed
        };
        let mut name = block.name_of(row);
        // A name that is too wide has a line of its own, above its figures.
        if width(&name) > self.name_width {
            canvas.signed(sign, &[plain(&name)])?;
            sign = Sign::Blank;
            name.clear();
        }
        let name = align_left(&name, self.name_width);
        let mut spans = match name.strip_prefix(STEM_MARK) {
            Some(leaf) if block.heading.is_some() => vec![dim(STEM_MARK), plain(leaf)],
            _ => vec![plain(&name)],
        };
        for column in &self.columns {
            spans.push(inked(&column.cells[index], column.field.ink(row)));
        }
        let layers = sparkline::draw(&row.layers, self.sparkline_width);
        let layers = format!("{SPACER}{layers}");
        spans.push(cyan(&layers));
        canvas.signed(sign, &spans)
    }
}

/// Rows that stand together, under their stem or under nothing.
struct Block<'a> {
    heading: Option<&'a str>,
    /// Indices into the table's rows.
    rows: Vec<usize>,
}

/// What gathers rows into a block. A row with nothing after its stem cannot stand under it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BlockKey<'a> {
    Stem(&'a str),
    Alone(usize),
}

impl Block<'_> {
    fn name_of(&self, row: &ChangedRow) -> String {
        match self.heading {
            Some(_) => format!("{STEM_MARK}{}", row.leaf),
            None => row.name(),
        }
    }
}

fn name_width(rows: &[ChangedRow], blocks: &[Block]) -> usize {
    let mut widest = NAME_TITLE.len();
    for block in blocks {
        let names = block.rows.iter().map(|&index| block.name_of(&rows[index]));
        widest = widest.max(max_width(names));
    }
    widest
}

struct Column {
    field: Field,
    /// A cell for each row, padded to `width`.
    cells: Vec<String>,
    /// With the spacing before it.
    width: usize,
}

impl Column {
    /// `None` if no row has anything to put in it.
    fn new(field: Field, rows: &[ChangedRow]) -> Option<Self> {
        let mut cells: Vec<String> = rows.iter().map(|row| field.cell(row)).collect();
        let widest = max_width(&cells);
        if widest == 0 {
            return None;
        }
        let width = SPACING + widest.max(width(field.title()));
        for cell in &mut cells {
            *cell = align_right(cell, width);
        }
        Some(Self {
            field,
            cells,
            width,
        })
    }
}

/// What a column shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Dtype,
    RelL2,
    Interval,
    MaxAbs,
    Applied,
    Cosine,
    MeanDelta,
    StdDelta,
    Worst,
}

impl Field {
    /// From left to right.
    const ALL: &[Self] = &[
        Self::Dtype,
        Self::RelL2,
        Self::Interval,
        Self::MaxAbs,
        Self::Applied,
        Self::Cosine,
        Self::MeanDelta,
        Self::StdDelta,
        Self::Worst,
    ];

    fn title(self) -> &'static str {
        match self {
            Self::Dtype => "dtype",
            Self::RelL2 => "rel L2",
            Self::Interval => "within",
            Self::MaxAbs => "max |Δ|",
            Self::Applied => "applied",
            Self::Cosine => "cosine",
            Self::MeanDelta => "Δmean",
            Self::StdDelta => "Δstd",
            Self::Worst => "worst",
        }
    }

    fn cell(self, row: &ChangedRow) -> String {
        match self {
            Self::Dtype => row.dtype_after().unwrap_or_default().to_owned(),
            Self::RelL2 => row.rel_l2(),
            Self::Interval => row.interval().unwrap_or_default(),
            Self::MaxAbs => row.max_abs(),
            Self::Applied => row.applied().unwrap_or_default(),
            Self::Cosine => row.cosine().unwrap_or_default(),
            Self::MeanDelta => row.mean_delta(),
            Self::StdDelta => row.std_delta(),
            Self::Worst => row.worst_label.clone(),
        }
    }

    fn ink(self, row: &ChangedRow) -> Ink {
        match self {
            Self::RelL2 if row.nonfinite => RED,
            Self::RelL2 | Self::Applied | Self::Cosine => BOLD,
            Self::Dtype | Self::Interval | Self::MaxAbs => PLAIN,
            Self::MeanDelta | Self::StdDelta | Self::Worst => DIM,
        }
    }
}
