//! Rows for what came, went, changed its shape, dtype or name, and stayed still.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Entry, Section, families, likeness, numbers, retyping, select, subtree};
use crate::names::{Family, Parts, fold};
use crate::render::Style;
use crate::result::{ComparedAs, Diff, RenamedBy, Side, Status, TensorDiff};
use crate::text::{escape, plural};

const MOST_CHANGES: usize = 40;
const MOST_RENAMES: usize = 12;
const MOST_UNCHANGED: usize = 12;

fn section(rows: Vec<Entry>, most: usize, style: &Style) -> Section<Entry> {
    Section::capped(rows, if style.all { usize::MAX } else { most }, |row| {
        row.tensors
    })
}

pub(super) fn changes(diff: &Diff, style: &Style) -> Vec<(&'static str, Section<Entry>)> {
    let with = |status| select(diff, move |tensor| tensor.status == status);
    let each = |status, sign, note: &dyn Fn(&Family) -> String| {
        families(diff, with(status), style.all)
            .iter()
            .map(|family| entry(sign, family, note(family)))
            .collect::<Vec<_>>()
    };
    let reason = |family: &Family| {
        format!(
            "not compared: {}",
            escape(
                diff.tensors[family.members[0]]
                    .reason
                    .as_deref()
                    .unwrap_or_default()
            )
        )
    };
    let uncompared = if diff.structure_only && !style.all {
        Vec::new()
    } else {
        each(Status::NotCompared, '?', &reason)
    };
    let sections = [
        (
            "removed",
            by_subtree(
                diff,
                '-',
                with(Status::Removed).collect(),
                |tensor| &tensor.before,
                style,
            ),
            MOST_CHANGES,
        ),
        (
            "added",
            by_subtree(
                diff,
                '+',
                with(Status::Added).collect(),
                |tensor| &tensor.after,
                style,
            ),
            MOST_CHANGES,
        ),
        (
            "reshaped",
            each(Status::Reshaped, '±', &|family| reshaping(diff, family)),
            MOST_CHANGES,
        ),
        ("not compared", uncompared, MOST_CHANGES),
        ("retyped", retyped(diff), MOST_CHANGES),
        (
            "renamed",
            renamed(diff, style),
            MOST_RENAMES + diff.renames.len(),
        ),
    ];
    sections
        .into_iter()
        .filter(|(_, rows, _)| !rows.is_empty())
        .map(|(kind, rows, most)| (kind, section(rows, most, style)))
        .collect()
}

/// What did not move is news where something else did.
pub(super) fn unchanged(diff: &Diff, style: &Style) -> Section<Entry> {
    if diff.summary.changed == 0 && !style.all {
        return Section {
            rows: Vec::new(),
            hidden: diff.summary.unchanged,
        };
    }
    let chosen: Vec<usize> = select(diff, |tensor| tensor.status == Status::Unchanged).collect();
    let mut rows = by_family(diff, '=', chosen.iter().copied(), style);
    if rows.len() > MOST_UNCHANGED && !style.all {
        rows = by_subtree(diff, '=', chosen, |tensor| &tensor.after, style);
        if rows.len() > MOST_UNCHANGED {
            rows.sort_by_key(|row| std::cmp::Reverse(row.tensors));
        }
    }
    section(rows, MOST_UNCHANGED, style)
}

fn entry(sign: char, family: &Family, note: String) -> Entry {
    Entry {
        sign,
        name: family.pattern(),
        note,
        tensors: family.members.len(),
    }
}

fn times(family: &Family) -> String {
    if family.members.len() > 1 {
        format!("{} × ", family.members.len())
    } else {
        String::new()
    }
}

fn by_family(
    diff: &Diff,
    sign: char,
    chosen: impl Iterator<Item = usize>,
    style: &Style,
) -> Vec<Entry> {
    let describe = |family: &Family| {
        let tensor = &diff.tensors[family.members[0]];
        let side = tensor.latest()?;
        let dtype = retyping(tensor).unwrap_or_else(|| escape(side.dtype.name()).into_owned());
        Some(entry(
            sign,
            family,
            format!("{}{dtype} {:?}", times(family), side.shape),
        ))
    };
    families(diff, chosen, style.all)
        .iter()
        .filter_map(describe)
        .collect()
}

fn by_subtree(
    diff: &Diff,
    sign: char,
    chosen: Vec<usize>,
    side: fn(&TensorDiff) -> &Option<Side>,
    style: &Style,
) -> Vec<Entry> {
    // Where tensors were filtered out, what else a module holds is not known.
    let (subtrees, rest) = if style.all || diff.summary.ignored > 0 {
        (Vec::new(), chosen)
    } else {
        subtree::whole(diff, &chosen, side)
    };
    let content = |members: &[usize]| {
        members
            .iter()
            .map(|&at| likeness(&diff.tensors[at]))
            .collect::<Vec<_>>()
    };
    let folded = fold(
        subtrees
            .iter()
            .enumerate()
            .map(|(at, (module, members))| (at, *module, content(members))),
    );
    let rows = folded.iter().map(|family| {
        let sides = || {
            family
                .members
                .iter()
                .flat_map(|&at| &subtrees[at].1)
                .filter_map(|&at| side(&diff.tensors[at]).as_ref())
        };
        let (tensors, elements) = (
            sides().count(),
            sides().map(Side::elements).fold(0, u64::saturating_add),
        );
        Entry {
            sign,
            name: family.pattern() + "*",
            note: format!("{tensors} tensors, {}", numbers::parameters(elements)),
            tensors,
        }
    });
    rows.chain(by_family(diff, sign, rest.into_iter(), style))
        .collect()
}

fn reshaping(diff: &Diff, family: &Family) -> String {
    let tensors = || family.members.iter().map(|&at| &diff.tensors[at]);
    let first = &diff.tensors[family.members[0]];
    let shapes = first.sides().map_or(String::new(), |(before, after)| {
        format!("{}{:?} → {:?}", times(family), before.shape, after.shape)
    });
    let how = match first.compared_as {
        Some(ComparedAs::Overlap) => "shared part",
        Some(ComparedAs::Transposed) => "transposed, values",
        Some(ComparedAs::Flat) => "flattened, values",
        None if diff.structure_only => return shapes,
        None => return format!("{shapes}, not compared"),
    };
    let drift = tensors()
        .filter_map(|tensor| tensor.delta.as_ref()?.rel_l2)
        .reduce(f64::max);
    match tensors().any(TensorDiff::moved) {
        true => format!("{shapes}, {how} moved {}", numbers::percent(drift)),
        false => format!("{shapes}, {how} equal"),
    }
}

/// One row for each pair of dtypes. The rows of the changed and unchanged say which tensors.
fn retyped(diff: &Diff) -> Vec<Entry> {
    let mut groups = BTreeMap::<String, Vec<usize>>::new();
    for (at, tensor) in diff.tensors.iter().enumerate() {
        retyping(tensor)
            .into_iter()
            .for_each(|dtypes| groups.entry(dtypes).or_default().push(at));
    }
    let rows = groups.into_iter().flat_map(|(dtypes, members)| {
        match &families(diff, members.iter().copied(), false)[..] {
            few if few.len() <= 2 && diff.summary.retyped * 2 <= diff.tensors.len() => few
                .iter()
                .map(|family| entry('±', family, format!("{}{dtypes}", times(family))))
                .collect(),
            _ => {
                vec![Entry {
                    sign: '±',
                    name: plural(members.len(), "tensor"),
                    note: dtypes,
                    tensors: members.len(),
                }]
            }
        }
    });
    rows.collect()
}

fn renamed(diff: &Diff, style: &Style) -> Vec<Entry> {
    let row = |name: String, tensors, how: &str| Entry {
        sign: '→',
        name,
        note: format!("{}, {how}", plural(tensors, "tensor")),
        tensors,
    };
    let by = |how| select(diff, move |tensor| tensor.renamed_by == Some(how));
    let rules = diff
        .renames
        .iter()
        .filter(|rule| rule.tensors > 0)
        .map(|rule| {
            let quoted = format!("--rename '{}'", escape(&rule.rule).replace('\'', r"'\''"));
            row(
                quoted,
                rule.tensors,
                if rule.by == RenamedBy::User {
                    "as given"
                } else {
                    "inferred"
                },
            )
        });
    let mut rows: Vec<Entry> = rules.collect();
    let mapped = by(RenamedBy::Format).count();
    rows.extend((mapped > 0).then(|| row("GGUF names".into(), mapped, "mapped")));

    let found_rule = diff.renames.iter().any(|rule| rule.by == RenamedBy::Rule);
    let listed =
        |how| style.all || how == RenamedBy::Content || (how == RenamedBy::Rule && !found_rule);
    let pairs = select(diff, |tensor| tensor.renamed_by.is_some_and(listed))
        .filter_map(|at| diff.tensors[at].sides());
    let pairs: Vec<_> = pairs
        .map(|(before, after)| (&*before.name, &*after.name))
        .collect();
    let moves = if style.all {
        pairs
            .iter()
            .map(|&(before, after)| {
                (
                    Family::single(0, before).pattern(),
                    Family::single(0, after).pattern(),
                    1,
                )
            })
            .collect()
    } else {
        moves(&pairs)
    };
    rows.extend(moves.into_iter().map(|(from, to, tensors)| Entry {
        sign: '→',
        name: format!("{from} → {to}"),
        note: plural(tensors, "tensor"),
        tensors,
    }));
    rows
}

/// Renames as pairs of families, with their sizes. A module that moved whole is one name.
fn moves(pairs: &[(&str, &str)]) -> Vec<(String, String, usize)> {
    fn module(name: &str) -> (&str, &str) {
        name.split_at(name.rfind('.').map_or(0, |dot| dot + 1))
    }
    let modules = |before, after| {
        Some((module(before), module(after)))
            .filter(|(a, b)| a.1 == b.1)
            .map(|(a, b)| (a.0, b.0))
    };
    let mut sizes = HashMap::<_, usize>::default();
    pairs
        .iter()
        .filter_map(|&(before, after)| modules(before, after))
        .for_each(|key| *sizes.entry(key).or_default() += 1);
    let mut items = Vec::new();
    for &(before, after) in pairs {
        match modules(before, after)
            .and_then(|key| Some((key, sizes.get_mut(&key).filter(|size| **size != 1)?)))
        {
            Some((_, 0)) => {}
            Some(((from, to), size)) => items.push((from, to, std::mem::take(size))),
            None => items.push((before, after, 1)),
        }
    }
    let folded = fold(
        items
            .iter()
            .enumerate()
            .map(|(at, &(from, to, size))| (at, from, (Parts::of(to).texts, size))),
    );
    let rows = folded.iter().map(|family| {
        let size = items[family.members[0]].2;
        let star = |family: &Family| family.pattern() + if size > 1 { "*" } else { "" };
        let targets: Vec<_> = fold(family.members.iter().map(|&at| (at, items[at].1, ())))
            .iter()
            .map(star)
            .collect();
        (
            star(family),
            crate::text::some_of(&targets, 2),
            size * family.members.len(),
        )
    });
    rows.collect()
}
