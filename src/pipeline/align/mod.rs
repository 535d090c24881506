//! Pairs tensors from names and shapes alone.

mod describe;
mod rules;

use std::borrow::Cow;

use foldhash::HashMap;

pub(crate) use describe::describe;

use crate::checkpoint::Tensor;
use crate::error::{Error, Result};
use crate::names::Rename;
use crate::policy::Names;
use crate::result::RenameRule;
use crate::result::RenamedBy;

/// A pair, or a tensor that only one side has.
#[derive(Clone, Copy)]
pub(crate) struct Pairing<'a> {
    pub before: Option<&'a Tensor>,
    pub after: Option<&'a Tensor>,
    pub renamed_by: Option<RenamedBy>,
}

impl<'a> Pairing<'a> {
    pub fn names(self) -> Names<'a> {
        Names(self.before.map(Tensor::name), self.after.map(Tensor::name))
    }

    /// The tensor, if one side alone has it.
    pub fn leftover(self) -> Option<&'a Tensor> {
        self.before.xor(self.after)
    }
}

/// The name by which a tensor is aligned.
struct Key<'a> {
    name: Cow<'a, str>,
    tensor: &'a Tensor,
    by: Option<RenamedBy>,
}

impl<'a> Key<'a> {
    fn new(tensor: &'a Tensor) -> Self {
        let by = tensor.alias.as_ref().map(|_| RenamedBy::Format);
        Self {
            name: tensor.alias.as_deref().unwrap_or(tensor.name()).into(),
            tensor,
            by,
        }
    }
}

/// A name after all `renames`. `used` hears of each that changed it.
pub(crate) fn rewrite<'a>(
    name: &'a str,
    renames: &[Rename],
    mut used: impl FnMut(usize),
) -> Cow<'a, str> {
    let mut name = Cow::Borrowed(name);
    for (index, rename) in renames.iter().enumerate() {
        let rewritten = rename.apply(&name);
        if rewritten != name {
            name = Cow::Owned(rewritten.into_owned());
            used(index);
        }
    }
    name
}

/// Pairs by the user's renames, then by equal names, then, if `infer`, by rule.
pub(crate) fn align<'a>(
    before: &'a [Tensor],
    after: &'a [Tensor],
    renames: &[Rename],
    infer: bool,
) -> Result<(Vec<Pairing<'a>>, Vec<RenameRule>)> {
    let mut rules: Vec<_> = renames
        .iter()
        .map(|rename| RenameRule {
            rule: rename.to_string(),
            tensors: 0,
            by: RenamedBy::User,
        })
        .collect();
    let key = |tensor: &'a Tensor| match rewrite(tensor.name(), renames, |index| {
        rules[index].tensors += 1
    }) {
        name if name == tensor.name() => Key::new(tensor),
        name => Key {
            name,
            tensor,
            by: Some(RenamedBy::User),
        },
    };
    let old: Vec<Key> = before.iter().map(key).collect();
    let new: Vec<Key> = after.iter().map(Key::new).collect();

    let mut by_name = HashMap::with_capacity_and_hasher(old.len(), Default::default());
    for (index, key) in old.iter().enumerate() {
        if let Some(first) = by_name.insert(&*key.name, index) {
            let cause = format!(
                "the renames send both \"{}\" and \"{}\" to \"{}\"",
                old[first].tensor.name(),
                key.tensor.name(),
                key.name
            );
            return Err(Error::usage(
                cause,
                "make the regex narrower, or move the other name out of the way with an earlier rename",
            ));
        }
    }
    let mut partners: Vec<_> = new
        .iter()
        .map(|key| {
            by_name
                .remove(&*key.name)
                .map(|index| (index, old[index].by.or(key.by)))
        })
        .collect();
    let mut taken = vec![false; old.len()];
    partners
        .iter()
        .flatten()
        .for_each(|&(index, _)| taken[index] = true);

    if infer {
        let removed: Vec<usize> = (0..old.len()).filter(|&index| !taken[index]).collect();
        let added: Vec<usize> = (0..new.len())
            .filter(|&index| partners[index].is_none())
            .collect();
        for (from, to) in rules::pair(&leftovers(&old, &removed), &leftovers(&new, &added)) {
            partners[added[to]] = Some((removed[from], Some(RenamedBy::Rule)));
            taken[removed[from]] = true;
        }
        let paired = partners
            .iter()
            .zip(&new)
            .filter_map(|(partner, key)| Some((&*old[partner.as_ref()?.0].name, &*key.name)));
        rules.extend(describe(paired));
    }

    let kept = partners.iter().zip(after).map(|(partner, after)| {
        let before = partner.map(|(index, _)| &before[index]);
        let renamed = before.is_some_and(|before| before.name() != after.name());
        Pairing {
            before,
            after: Some(after),
            renamed_by: partner.and_then(|(_, by)| by).filter(|_| renamed),
        }
    });
    let removed = before.iter().zip(taken).filter(|(_, taken)| !taken);
    Ok((
        kept.chain(removed.map(|(before, _)| Pairing {
            before: Some(before),
            after: None,
            renamed_by: None,
        }))
        .collect(),
        rules,
    ))
}

fn leftovers<'a>(keys: &'a [Key], chosen: &[usize]) -> Vec<(&'a str, &'a [u64])> {
    chosen
        .iter()
        .map(|&index| (&*keys[index].name, keys[index].tensor.shape()))
        .collect()
}
