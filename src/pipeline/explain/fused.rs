//! `fused` and `split`: a tensor of one side is several of the other, joined.
//!
//! The whole is walked from its start. At each point the parts that begin with the values found
//! there are tried, so the search is linear in the number of parts.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::{SEE_POLICY, part_names};
use crate::error::Result;
use crate::names::Which;
use crate::pipeline::content::Run;
use crate::pipeline::measure::Measured;
use crate::pipeline::twins::{self, Candidate};
use crate::result::Finding;
use crate::view::{self, View};

/// A part is known by this many of its first values: its opening.
const OPENING_ELEMENTS: u64 = 4;
/// Of the parts that open alike, this many are tried on each side of the last name found.
const MAX_NEIGHBOURS: usize = 8;

pub(super) fn detect(measured: &[Measured]) -> Result<Vec<Finding>> {
    let removed = twins::leftovers(measured, Which::Before);
    let added = twins::leftovers(measured, Which::After);
    let mut findings = Vec::new();
    for join in find_joins(&added, &removed)? {
        findings.push(join.finding("fused", "is made of BEFORE's"));
    }
    for join in find_joins(&removed, &added)? {
        findings.push(join.finding("split", "was cut into AFTER's"));
    }
    Ok(findings)
}

/// A tensor, and the names of those that it is made of.
struct Join<'a> {
    whole: Candidate<'a>,
    parts: Vec<&'a str>,
    layout: Layout,
}

impl Join<'_> {
    fn finding(&self, id: &str, verb: &str) -> Finding {
        let mut detail = json!({"parts": self.parts});
        let mut manner = String::new();
        if self.layout.axis == Axis::Columns {
            detail["axis"] = json!(-1);
            manner += ", side by side";
        }
        if self.layout.is_transposed {
            detail["transposed"] = json!(true);
            manner += ", transposed";
        }
        let parts = part_names::in_order(&self.parts);
        let message = format!("it {verb} {parts}, in this order{manner}. {SEE_POLICY}");
        Finding::new(id, message, detail).about(self.whole.name())
    }
}

fn find_joins<'a>(wholes: &[Candidate<'a>], parts: &[Candidate<'a>]) -> Result<Vec<Join<'a>>> {
    let mut unexplained: Vec<Candidate> = wholes
        .iter()
        .copied()
        .filter(|whole| !whole.stats.is_constant())
        .collect();
    let mut joins = Vec::new();
    for layout in Layout::all() {
        if unexplained.is_empty() || parts.len() < 2 {
            break;
        }
        let mut search = Search::new(parts, layout)?;
        for whole in std::mem::take(&mut unexplained) {
            match search.parts_of(&whole)? {
                Some(parts) => joins.push(Join {
                    whole,
                    parts,
                    layout,
                }),
                None => unexplained.push(whole),
            }
        }
    }
    Ok(joins)
}

/// How parts lie in their whole.
#[derive(Clone, Copy)]
struct Layout {
    /// An axis of the parts.
    axis: Axis,
    /// Whether the joined parts have their last two axes swapped, as in GPT-2's fused Conv1D.
    is_transposed: bool,
}

impl Layout {
    /// The plainest first.
    fn all() -> impl Iterator<Item = Self> {
        [false, true].into_iter().flat_map(|is_transposed| {
            [Axis::Rows, Axis::Columns].map(|axis| Self {
                axis,
                is_transposed,
            })
        })
    }

    /// The axis of the whole along which its parts follow one another.
    fn axis_of_whole(self) -> Axis {
        match (self.axis, self.is_transposed) {
            (axis, false) => axis,
            (Axis::Rows, true) => Axis::Columns,
            (Axis::Columns, true) => Axis::Rows,
        }
    }

    fn fits(self, part: &[u64], whole: &[u64]) -> bool {
        if !self.is_transposed {
            return self.axis.fits(part, whole);
        }
        match (part, whole) {
            ([.., _, _], [outer @ .., rows, columns]) => {
                self.axis.fits(part, &[outer, &[*columns, *rows]].concat())
            }
            _ => false,
        }
    }
}

/// What parts are joined along.
#[derive(Clone, Copy, PartialEq)]
enum Axis {
    /// The first axis, which covers stacking too.
    Rows,
    /// A matrix's columns.
    Columns,
}

impl Axis {
    /// A tensor's values with this axis first, so that parts follow one another.
    fn view(self, candidate: &Candidate) -> Option<View> {
        let values = candidate.values().view.clone();
        let shape = candidate.tensor.shape();
        match self {
            Self::Rows => Some(values),
            Self::Columns if shape.len() >= 2 => Some(view::transposed(values, shape)),
            Self::Columns => None,
        }
    }

    /// Whether the axes that a join leaves alone agree.
    fn fits(self, part: &[u64], whole: &[u64]) -> bool {
        match (self, part, whole) {
            (Self::Columns, [.., part_rows, _], [.., whole_rows, _]) => part_rows == whole_rows,
            (_, [_, inner @ ..], _) => whole.ends_with(inner),
            _ => false,
        }
    }
}

/// The possible parts in one layout.
struct Search<'a> {
    layout: Layout,
    /// By the hash of their opening, and then in the order of their names.
    by_opening: HashMap<u128, Vec<Candidate<'a>>>,
    /// The indices of those that are in a whole already.
    used: HashSet<usize>,
}

impl<'a> Search<'a> {
    fn new(parts: &[Candidate<'a>], layout: Layout) -> Result<Self> {
        let mut by_opening = HashMap::<u128, Vec<Candidate>>::default();
        for part in parts {
            if part.values().count >= OPENING_ELEMENTS
                && let Some(view) = layout.axis.view(part)
            {
                let opening = Run::first(&view, OPENING_ELEMENTS).hash()?;
                by_opening.entry(opening).or_default().push(*part);
            }
        }
        for alike in by_opening.values_mut() {
            alike.sort_by_key(Candidate::name);
        }
        Ok(Self {
            layout,
            by_opening,
            used: HashSet::default(),
        })
    }

    /// The names of two or more parts that make up all of `whole`, which are then used up.
    fn parts_of(&mut self, whole: &Candidate<'a>) -> Result<Option<Vec<&'a str>>> {
        let Some(view) = self.layout.axis_of_whole().view(whole) else {
            return Ok(None);
        };
        let mut rest = Run::first(&view, whole.values().count);
        let mut parts = Vec::<Candidate>::new();
        while rest.count >= OPENING_ELEMENTS {
            let last_name = parts.last().unwrap_or(whole).name();
            let Some(part) = self.first_part_of(rest, whole, last_name)? else {
                break;
            };
            self.used.insert(part.index);
            rest.start += part.values().count;
            rest.count -= part.values().count;
            parts.push(part);
        }
        if rest.count == 0 && parts.len() > 1 {
            return Ok(Some(parts.iter().map(Candidate::name).collect()));
        }
        for part in parts {
            self.used.remove(&part.index);
        }
        Ok(None)
    }

    /// An unused part that the `rest` of `whole` starts with.
    fn first_part_of(
        &self,
        rest: Run,
        whole: &Candidate,
        near_name: &str,
    ) -> Result<Option<Candidate<'a>>> {
        let opening = Run {
            count: OPENING_ELEMENTS,
            ..rest
        }
        .hash()?;
        let Some(alike) = self.by_opening.get(&opening) else {
            return Ok(None);
        };
        for part in nearest(alike, near_name) {
            let count = part.values().count;
            let fits =
                count <= rest.count && self.layout.fits(part.tensor.shape(), whole.tensor.shape());
            if !fits || self.used.contains(&part.index) {
                continue;
            }
            let Some(view) = self.layout.axis.view(&part) else {
                continue;
            };
            if Run::first(&view, count).equals(Run { count, ..rest })? {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }
}

/// The parts around `name` in a list that is sorted by name, those that share most of it first.
fn nearest<'a>(sorted: &[Candidate<'a>], name: &str) -> Vec<Candidate<'a>> {
    let middle = sorted.partition_point(|part| part.name() < name);
    let start = middle.saturating_sub(MAX_NEIGHBOURS);
    let end = sorted.len().min(middle + MAX_NEIGHBOURS);
    let shared_bytes = |part: &Candidate| {
        part.name()
            .bytes()
            .zip(name.bytes())
            .take_while(|(own, other)| own == other)
            .count()
    };
    let mut neighbours = sorted[start..end].to_vec();
    neighbours.sort_by_key(|part| Reverse(shared_bytes(part)));
    neighbours
}
