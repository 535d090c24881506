//! Rows for what came, went, changed its shape, dtype or name, and stayed the same.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::dtypes::retyping;
use super::families::{Likeness, first_member, fold_tensors, members, with_status};
use super::maps::map_rows;
use super::numbers;
use super::renames::rename_rows;
use super::section::{Entry, Section};
use super::sign::Sign;
use super::subtree::{self, Subtree};
use crate::names::{Family, FoldItem, Which, fold};
use crate::render::group::group_by;
use crate::render::style::Detail;
use crate::result::{ComparedAs, Diff, Status, TensorDiff};
use crate::text::{escape, plural};

/// How many rows a brief report shows for each kind of change.
const MAX_CHANGES: usize = 40;
/// The same for renames, besides a row for each rule.
const MAX_RENAMES: usize = 12;
/// The same for unchanged tensors.
const MAX_UNCHANGED: usize = 12;
/// A port has a map for each kind of tensor in a layer, and seldom more than this.
const MAX_MAPS: usize = 24;
/// A retyping that covers more families than this is counted, and they are not named.
const MAX_RETYPED_FAMILIES: usize = 2;

/// Past this many reshaped families, those that changed in the same way share a row.
const MAX_RESHAPED_FAMILIES: usize = 8;

/// The structural changes.
pub struct Structure {
    /// The kinds of change that occur.
    pub kinds: Vec<ChangeKind>,
}

/// The rows of one kind of change.
pub struct ChangeKind {
    /// What happened to the tensors, such as "removed".
    pub name: &'static str,
    pub section: Section<Entry>,
}

impl Structure {
    pub(super) fn new(diff: &Diff, detail: Detail) -> Self {
        let limit = detail.limit(MAX_CHANGES);
        let rename_limit = detail.limit(MAX_RENAMES + diff.renames.len());
        let mut structure = Self { kinds: Vec::new() };
        structure.add("removed", removed_rows(diff, detail), limit);
        structure.add("added", added_rows(diff, detail), limit);
        structure.add("reshaped", reshaped_rows(diff, detail), limit);
        structure.add("not compared", not_compared_rows(diff, detail), limit);
        structure.add("retyped", retyped_rows(diff), limit);
        structure.add("renamed", rename_rows(diff, detail), rename_limit);
        structure.add("mapped", map_rows(diff), detail.limit(MAX_MAPS));
        structure
    }

    fn add(&mut self, name: &'static str, rows: Vec<Entry>, limit: usize) {
        if !rows.is_empty() {
            let section = Section::truncated(rows, limit, |row| row.tensors);
            self.kinds.push(ChangeKind { name, section });
        }
    }

    /// The rows of every kind.
    pub fn rows(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.kinds.iter().flat_map(|kind| &kind.section.rows)
    }

    /// How many tensors the rows that were cut stand for.
    pub fn hidden(&self) -> usize {
        self.kinds.iter().map(|kind| kind.section.hidden).sum()
    }
}

fn removed_rows(diff: &Diff, detail: Detail) -> Vec<Entry> {
    let removed = with_status(diff, Status::Removed);
    rows_by_subtree(diff, &removed, Which::Before, Sign::Removed, detail)
}

fn added_rows(diff: &Diff, detail: Detail) -> Vec<Entry> {
    let added = with_status(diff, Status::Added);
    rows_by_subtree(diff, &added, Which::After, Sign::Added, detail)
}

fn reshaped_rows(diff: &Diff, detail: Detail) -> Vec<Entry> {
    let reshaped = with_status(diff, Status::Reshaped);
    let families = fold_tensors(diff, &reshaped, detail);
    if families.len() <= detail.limit(MAX_RESHAPED_FAMILIES) {
        return families
            .iter()
            .map(|family| reshaped_row(diff, &[family]))
            .collect();
    }
    let groups = group_by(&families, |family| Likeness::of(first_member(diff, family)));
    groups
        .iter()
        .map(|group| reshaped_row(diff, &group.members))
        .collect()
}

/// For one or more families that changed alike. It goes by the name of the first.
fn reshaped_row(diff: &Diff, families: &[&Family]) -> Entry {
    let tensors: Vec<&TensorDiff> = families
        .iter()
        .flat_map(|family| members(diff, family))
        .collect();
    let mut name = families[0].pattern();
    if families.len() > 1 {
        name += &format!(" and {} more", tensors.len() - families[0].members.len());
    }
    Entry {
        sign: Sign::Restructured,
        name,
        note: reshaping(diff, &tensors),
        tensors: tensors.len(),
    }
}

/// "[32000, 64] → [32002, 64], shared part equal".
fn reshaping(diff: &Diff, tensors: &[&TensorDiff]) -> String {
    let first = tensors[0];
    let mut shapes = match first.sides() {
        Some((before, after)) => format!(
            "{}{:?} → {:?}",
            times(tensors.len()),
            before.shape,
            after.shape
        ),
        None => String::new(),
    };
    if let Some(axes) = chosen_axes(first) {
        shapes += &format!(" by {axes}");
    }
    let compared = match first.compared_as {
        Some(ComparedAs::Overlap) => "shared part",
        Some(ComparedAs::Transposed) => "transposed, values",
        Some(ComparedAs::Permuted) => "permuted, values",
        Some(ComparedAs::Flat) => "flattened, values",
        Some(ComparedAs::Unknown) => "values",
        None if diff.structure_only => return shapes,
        None => return format!("{shapes}, not compared"),
    };
    if !tensors.iter().any(|tensor| tensor.moved()) {
        return format!("{shapes}, {compared} equal");
    }
    let drift = tensors
        .iter()
        .filter_map(|tensor| tensor.rel_l2())
        .reduce(f64::max);
    let moved = tensors.iter().find(|tensor| tensor.moved());
    let drift = numbers::drift(drift, moved.and_then(|tensor| tensor.estimate.as_deref()));
    format!("{shapes}, {compared} moved {drift}")
}

/// "axes (0, 2, 3, 1)", for a permuted pair whose shapes alone do not tell which was taken.
pub fn chosen_axes(tensor: &TensorDiff) -> Option<String> {
    let axes = tensor.axes.as_ref()?;
    let shape = &tensor.before.as_ref()?.shape;
    // Axes of length 1 can trade places without moving a value.
    let mut lengths = HashSet::default();
    if shape.iter().all(|&len| len == 1 || lengths.insert(len)) {
        return None;
    }
    let axes: Vec<String> = axes.iter().map(usize::to_string).collect();
    Some(format!("axes ({})", axes.join(", ")))
}

fn not_compared_rows(diff: &Diff, detail: Detail) -> Vec<Entry> {
    // Where only headers were read this is every pair of one shape, and the tally says so.
    if diff.structure_only && detail == Detail::Brief {
        return Vec::new();
    }
    let mut not_compared = with_status(diff, Status::NotCompared);
    // Of a status from a later release, nothing more can be said.
    not_compared.extend(with_status(diff, Status::Unknown));
    not_compared.sort_unstable();
    let mut rows = Vec::new();
    for family in fold_tensors(diff, &not_compared, detail) {
        let reason = first_member(diff, &family).reason.as_deref();
        let note = format!("not compared: {}", escape(reason.unwrap_or_default()));
        rows.push(Entry::of_family(Sign::NotCompared, &family, note));
    }
    rows
}

/// One row for each pair of dtypes, unless it is an exception that can be named in a row or two.
/// The rows of the changed and unchanged say which tensors.
fn retyped_rows(diff: &Diff) -> Vec<Entry> {
    let mut by_dtypes = BTreeMap::<String, Vec<usize>>::new();
    for (index, tensor) in diff.tensors.iter().enumerate() {
        if let Some(dtypes) = retyping(tensor) {
            by_dtypes.entry(dtypes).or_default().push(index);
        }
    }
    let most_are_retyped = diff.summary.retyped * 2 > diff.tensors.len();
    let mut rows = Vec::new();
    for (dtypes, retyped) in by_dtypes {
        let families = fold_tensors(diff, &retyped, Detail::Brief);
        if most_are_retyped || families.len() > MAX_RETYPED_FAMILIES {
            rows.push(Entry {
                sign: Sign::Restructured,
                name: plural(retyped.len(), "tensor"),
                note: dtypes,
                tensors: retyped.len(),
            });
        } else {
            for family in &families {
                let note = format!("{}{dtypes}", times(family.members.len()));
                rows.push(Entry::of_family(Sign::Restructured, family, note));
            }
        }
    }
    rows
}

/// What did not move is news where something else did.
pub(super) fn unchanged_rows(diff: &Diff, detail: Detail) -> Section<Entry> {
    if diff.summary.changed == 0 && detail == Detail::Brief {
        return Section {
            rows: Vec::new(),
            hidden: diff.summary.unchanged,
        };
    }
    let unchanged = with_status(diff, Status::Unchanged);
    let limit = detail.limit(MAX_UNCHANGED);
    // Too many rows are first gathered into subtrees. If that is not enough, the largest are kept.
    let mut rows = rows_by_family(diff, &unchanged, Sign::Unchanged, detail);
    if rows.len() > limit {
        rows = rows_by_subtree(diff, &unchanged, Which::After, Sign::Unchanged, detail);
    }
    if rows.len() > limit {
        rows.sort_by_key(|row| Reverse(row.tensors));
    }
    Section::truncated(rows, limit, |row| row.tensors)
}

/// A row for each family of whole subtrees, and then one for each family of the other tensors.
fn rows_by_subtree(
    diff: &Diff,
    chosen: &[usize],
    which: Which,
    sign: Sign,
    detail: Detail,
) -> Vec<Entry> {
    // Where tensors were filtered out, what else a module holds is not known.
    if detail == Detail::All || diff.summary.ignored > 0 {
        return rows_by_family(diff, chosen, sign, detail);
    }
    let partition = subtree::partition(diff, chosen, which);
    let mut rows = Vec::new();
    for family in fold_subtrees(diff, &partition.subtrees) {
        let mut tensors = 0;
        let mut elements: u64 = 0;
        for &member in &family.members {
            let subtree = &partition.subtrees[member];
            tensors += subtree.members.len();
            elements = elements.saturating_add(subtree.elements);
        }
        rows.push(Entry {
            sign,
            name: family.pattern() + "*",
            note: format!("{tensors} tensors, {}", numbers::parameters(elements)),
            tensors,
        });
    }
    rows.extend(rows_by_family(diff, &partition.rest, sign, detail));
    rows
}

/// Subtrees fold if their tensors are alike, one for one.
fn fold_subtrees<'a>(diff: &Diff, subtrees: &[Subtree<'a>]) -> Vec<Family<'a>> {
    let likeness = |&index: &usize| Likeness::of(&diff.tensors[index]);
    let items = subtrees.iter().enumerate().map(|(position, subtree)| {
        let contents: Vec<Likeness> = subtree.members.iter().map(likeness).collect();
        FoldItem {
            index: position,
            name: subtree.module,
            key: contents,
        }
    });
    fold(items)
}

/// A row for each family, with its dtype and shape.
fn rows_by_family(diff: &Diff, chosen: &[usize], sign: Sign, detail: Detail) -> Vec<Entry> {
    let mut rows = Vec::new();
    for family in fold_tensors(diff, chosen, detail) {
        let tensor = first_member(diff, &family);
        let Some(side) = tensor.latest() else {
            continue;
        };
        let dtype = retyping(tensor).unwrap_or_else(|| escape(side.dtype.name()).into_owned());
        let note = format!("{}{dtype} {:?}", times(family.members.len()), side.shape);
        rows.push(Entry::of_family(sign, &family, note));
    }
    rows
}

/// "30 × ", or nothing for one.
fn times(count: usize) -> String {
    match count {
        1 => String::new(),
        count => format!("{count} × "),
    }
}
