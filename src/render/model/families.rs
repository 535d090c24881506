//! Chooses tensors from a diff, and folds those that are alike into families.
//!
//! A tensor is known here by its index in `Diff::tensors`, and so are a family's members.

use std::hash::Hash;

use crate::catalog::Dtype;
use crate::names::{Family, FoldItem, Parts, fold, literal};
use crate::render::style::Detail;
use crate::result::{ComparedAs, Diff, Side, Status, TensorDiff};

/// What has to agree for tensors to fold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Likeness<'a> {
    status: Status,
    before: Option<TensorType<'a>>,
    after: Option<TensorType<'a>>,
    compared_as: Option<ComparedAs>,
    axes: Option<&'a [usize]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TensorType<'a> {
    dtype: &'a Dtype,
    shape: &'a [u64],
}

impl<'a> Likeness<'a> {
    pub fn of(tensor: &'a TensorDiff) -> Self {
        let type_of = |side: &'a Side| TensorType {
            dtype: &side.dtype,
            shape: &side.shape,
        };
        Self {
            status: tensor.status,
            before: tensor.before.as_ref().map(type_of),
            after: tensor.after.as_ref().map(type_of),
            compared_as: tensor.compared_as,
            axes: tensor.axes.as_deref(),
        }
    }

    /// For a row that says nothing of the values.
    pub fn whether_changed_or_not(mut self) -> Self {
        if self.status == Status::Changed {
            self.status = Status::Unchanged;
        }
        self
    }
}

/// The indices of the tensors that have `status`, in rising order.
pub(super) fn with_status(diff: &Diff, status: Status) -> Vec<usize> {
    (0..diff.tensors.len())
        .filter(|&index| diff.tensors[index].status == status)
        .collect()
}

/// The families of the `chosen` tensors. Those that were not compared must share the reason too.
pub fn fold_tensors<'a>(diff: &'a Diff, chosen: &[usize], detail: Detail) -> Vec<Family<'a>> {
    let items = chosen.iter().map(|&index| {
        let tensor = &diff.tensors[index];
        let key = (
            Likeness::of(tensor),
            tensor.reason.as_deref().map(without_indices),
        );
        FoldItem {
            index,
            name: &tensor.name,
            key,
        }
    });
    fold_if_brief(items, detail)
}

/// A reason may name a tensor's own parts, whose names differ in their numbers as the tensors' do.
fn without_indices(reason: &str) -> Vec<&str> {
    let is_index = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
    reason.split('.').filter(|word| !is_index(word)).collect()
}

/// As [`fold`], except that in full detail each item is a family of its own.
pub(super) fn fold_if_brief<'a, K: Hash + Eq>(
    items: impl Iterator<Item = FoldItem<'a, K>>,
    detail: Detail,
) -> Vec<Family<'a>> {
    match detail {
        Detail::Brief => fold(items),
        Detail::All => items
            .map(|item| Family::single(item.index, item.name))
            .collect(),
    }
}

/// The families of bare names, with nothing else that has to agree.
pub(super) fn fold_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Family<'a>> {
    fold(names.enumerate().map(|(index, name)| FoldItem {
        index,
        name,
        key: (),
    }))
}

/// The tensors of a family from [`fold_tensors`].
pub(super) fn members<'a>(diff: &'a Diff, family: &Family) -> impl Iterator<Item = &'a TensorDiff> {
    family.members.iter().map(|&index| &diff.tensors[index])
}

/// The member that stands for all in what they share: their [`Likeness`], and the reason.
pub(super) fn first_member<'a>(diff: &'a Diff, family: &Family) -> &'a TensorDiff {
    &diff.tensors[family.members[0]]
}

/// "layers.4": each number that tells a member from the others, with the segment before it.
pub(super) fn member_label(family: &Family, name: &str) -> String {
    let parts = Parts::of(name);
    let mut labels = Vec::new();
    for (axis, set) in family.sets.iter().enumerate() {
        if set.len() > 1 {
            let segment = literal(parts.counted(axis));
            labels.push(format!("{segment}{}", parts.numbers[axis]));
        }
    }
    labels.join(" ")
}
