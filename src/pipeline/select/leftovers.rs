//! Extends a policy's demands to the leftovers that they are meant for.
//!
//! A pattern goes by either side's name, and a leftover has only one. Where the sides spell their
//! names differently, `--only 'enc.*'` would so pass over a `module.enc.1` that AFTER has lost.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::checkpoint::TensorRef;
use crate::error::Result;
use crate::names::{FoldItem, Names, Parts, Pattern, Rename, Which, fold};
use crate::pipeline::align::Alignment;
use crate::pipeline::options::Options;
use crate::pipeline::pairing::{Pairing, Tensors};
use crate::policy::Matcher;
use crate::transform::Sides;

/// The options, in which each leftover is selected, frozen or expected to change if it would be so
/// under its name on the other side. Nothing is waived that way.
pub(in crate::pipeline) fn reach_leftovers<'a>(
    options: &'a Options,
    sides: &Sides,
    alignment: &Alignment,
) -> Result<Cow<'a, Options>> {
    let policy = &options.policy;
    let has_leftovers = alignment
        .pairings
        .iter()
        .any(|pairing| !matches!(pairing, Pairing::Paired(_)));
    if !has_leftovers || (policy.only.is_empty() && !policy.is_custom()) {
        return Ok(Cow::Borrowed(options));
    }
    let tensors: Vec<Tensors> = alignment
        .pairings
        .iter()
        .map(|pairing| pairing.tensors(sides))
        .collect();
    let spellings = Spellings::of(&tensors, alignment);
    let matcher = Matcher::new(policy);

    let mut only = Vec::new();
    let mut frozen = Vec::new();
    let mut expect_changed = Vec::new();
    for tensors in &tensors {
        let (side, leftover) = match (tensors.before, tensors.after) {
            (Some(before), None) => (Which::Before, before),
            (None, Some(after)) => (Which::After, after),
            _ => continue,
        };
        let own = tensors.names();
        let own_checks = matcher.checks(own);
        for other_name in spellings.on_other_side(leftover, side) {
            let both = Names {
                before: Some(own.latest()),
                after: Some(&other_name),
                sources: own.sources,
            };
            if !matcher.selects(both) {
                continue;
            }
            let checks = matcher.checks(both);
            if !matcher.selects(own) {
                only.push(own.latest());
            }
            if checks.frozen && !own_checks.frozen {
                frozen.push(own.latest());
            }
            if checks.expect_changed && !own_checks.expect_changed {
                expect_changed.push(own.latest());
            }
        }
    }

    let mut options = options.clone();
    options.policy.only.extend(patterns(only)?);
    options.policy.frozen.extend(patterns(frozen)?);
    options
        .policy
        .expect_changed
        .extend(patterns(expect_changed)?);
    Ok(Cow::Owned(options))
}

/// One for each family of `names`.
fn patterns(mut names: Vec<&str>) -> Result<Vec<Pattern>> {
    names.sort_unstable();
    names.dedup();
    let items = names.iter().enumerate().map(|(index, name)| FoldItem {
        index,
        name,
        key: (),
    });
    fold(items)
        .iter()
        .map(|family| family.pattern().parse())
        .collect()
}

/// What the pairs show of how a name changes from one side to the other.
struct Spellings<'a> {
    /// The texts around the numbers of a family's names on a side, and those on the other side.
    families: HashMap<(Which, Vec<&'a str>), Vec<&'a str>>,
    inferred: Vec<Rename>,
}

impl<'a> Spellings<'a> {
    fn of(tensors: &[Tensors<'a>], alignment: &Alignment) -> Self {
        let mut families = HashMap::default();
        for names in tensors.iter().map(|tensors| tensors.names()) {
            if let (Some(before), Some(after)) = (names.before, names.after)
                && before != after
            {
                let before = Parts::of(before);
                let after = Parts::of(after);
                if before.numbers == after.numbers {
                    families.insert((Which::Before, before.texts.clone()), after.texts.clone());
                    families.insert((Which::After, after.texts), before.texts);
                }
            }
        }
        let rules = alignment.rules.iter();
        Self {
            families,
            inferred: rules
                .filter_map(|inferred| inferred.rule.parse().ok())
                .collect(),
        }
    }

    /// The other names that a leftover may have had on the side that lacks it.
    fn on_other_side(&self, leftover: TensorRef, side: Which) -> Vec<String> {
        let stored = leftover.stored_name();
        // A transform has given it the name that it was aligned by.
        let aligned = leftover.descriptor.name();
        let mut names = vec![aligned.to_owned()];

        let Parts { texts, numbers } = Parts::of(stored);
        if let Some(texts) = self.families.get(&(side, texts)) {
            let mut name = texts[0].to_owned();
            for (number, text) in numbers.iter().zip(&texts[1..]) {
                name += &format!("{number}{text}");
            }
            names.push(name);
        }
        if side == Which::Before {
            names.extend(
                self.inferred
                    .iter()
                    .map(|rule| rule.apply(aligned).into_owned()),
            );
        }
        names.retain(|name| name != stored);
        names
    }
}
