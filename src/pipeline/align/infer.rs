//! Pairs leftovers whose names differ by a wrapper or by a known spelling.
//!
//! Names are first reduced to a plain form. A further wrapper is then a run of segments whose
//! removal turns a name of one side into a name of the other, with the same shape. Each name is
//! looked up a bounded number of times, so the time is linear in their number.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::plain_names::{plain, segment_starts, unrooted};
use crate::catalog::{Catalog, TensorId};
use crate::pipeline::pairing::{Evidence, Pair};

/// The most segments in a wrapper that is inferred, and how many segments into a name one is looked
/// for. Together they bound the lookups for each name.
const MAX_WRAPPER_SEGMENTS: usize = 4;
const MAX_WRAPPER_DEPTH: usize = 24;

/// The pairs among the `removed` tensors of `before` and the `added` ones of `after`.
pub(super) fn pairs(
    before: &Catalog,
    after: &Catalog,
    mut removed: Vec<TensorId>,
    mut added: Vec<TensorId>,
) -> Vec<Pair> {
    let mut pairs = Vec::new();
    // A model's own prefix is taken off last, because names with and without it can be different tensors.
    for reduce in [plain, unrooted] {
        if removed.is_empty() || added.is_empty() {
            break;
        }
        let removed_leftovers = leftovers(before, &removed, reduce);
        let added_leftovers = leftovers(after, &added, reduce);
        pairs.extend(Search::new(&removed_leftovers, &added_leftovers).run());

        let paired: HashSet<TensorId> = pairs.iter().map(|pair| pair.before).collect();
        removed.retain(|id| !paired.contains(id));
        let paired: HashSet<TensorId> = pairs.iter().map(|pair| pair.after).collect();
        added.retain(|id| !paired.contains(id));
    }
    pairs
}

/// A tensor without a partner, under its reduced name.
struct Leftover<'a> {
    id: TensorId,
    name: Cow<'a, str>,
    shape: &'a [u64],
}

fn leftovers<'a>(
    catalog: &'a Catalog,
    ids: &[TensorId],
    reduce: fn(&str) -> Cow<'_, str>,
) -> Vec<Leftover<'a>> {
    let leftover = |&id: &TensorId| Leftover {
        id,
        name: reduce(catalog[id].name()),
        shape: catalog[id].shape(),
    };
    ids.iter().map(leftover).collect()
}

/// A removed and an added leftover that may be one tensor, by their indices in each [`Side`].
#[derive(Clone, Copy)]
struct Claim {
    removed: usize,
    added: usize,
}

struct Search<'a> {
    removed: Side<'a>,
    added: Side<'a>,
    pairs: Vec<Pair>,
}

impl<'a> Search<'a> {
    fn new(removed: &'a [Leftover<'a>], added: &'a [Leftover<'a>]) -> Self {
        Self {
            removed: Side::new(removed),
            added: Side::new(added),
            pairs: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<Pair> {
        self.grant(self.claims_of_equal_names());

        // The wrapper that explains more goes first.
        let mut wrappers = self.claims_of_each_wrapper();
        wrappers.retain(|claims| claims.len() > 1 || self.is_enough_alone(claims[0]));
        wrappers.sort_by_key(|claims| Reverse(claims.len()));
        for equally_good in wrappers.chunk_by(|first, second| first.len() == second.len()) {
            self.grant(equally_good.concat());
        }
        self.pairs
    }

    fn claims_of_equal_names(&self) -> Vec<Claim> {
        let mut claims = Vec::new();
        for (removed, leftover) in self.removed.free() {
            if let Some(added) = self.added.find(&leftover.name, leftover.shape) {
                claims.push(Claim { removed, added });
            }
        }
        claims
    }

    /// For each wrapper that was dropped, and each that was added, the pairs that it would explain.
    fn claims_of_each_wrapper(&self) -> Vec<Vec<Claim>> {
        let mut dropped = HashMap::<&str, Vec<Claim>>::default();
        for found in self.removed.unwrap_into(&self.added) {
            let claim = Claim {
                removed: found.wrapped,
                added: found.bare,
            };
            dropped.entry(found.wrapper).or_default().push(claim);
        }
        let mut gained = HashMap::<&str, Vec<Claim>>::default();
        for found in self.added.unwrap_into(&self.removed) {
            let claim = Claim {
                removed: found.bare,
                added: found.wrapped,
            };
            gained.entry(found.wrapper).or_default().push(claim);
        }
        dropped.into_values().chain(gained.into_values()).collect()
    }

    /// One name that fits is no evidence, unless the wrapper is in front and nothing else is left over.
    fn is_enough_alone(&self, claim: Claim) -> bool {
        let before: &str = &self.removed.leftovers[claim.removed].name;
        let after: &str = &self.added.leftovers[claim.added].name;
        let is_all_that_is_left =
            self.removed.leftovers.len() == 1 && self.added.leftovers.len() == 1;
        let is_in_front = before.ends_with(after) || after.ends_with(before);
        is_all_that_is_left && is_in_front && before.contains('.') && after.contains('.')
    }

    /// Pairs what equally good `claims` propose. Where two claim one tensor, as `teacher.` and
    /// `student.` do, neither gets it, and nor does any later claim.
    fn grant(&mut self, mut claims: Vec<Claim>) {
        claims
            .retain(|claim| self.removed.is_free[claim.removed] && self.added.is_free[claim.added]);
        let mut claims_on_removed = HashMap::<usize, usize>::default();
        let mut claims_on_added = HashMap::<usize, usize>::default();
        for claim in &claims {
            *claims_on_removed.entry(claim.removed).or_default() += 1;
            *claims_on_added.entry(claim.added).or_default() += 1;
        }
        for Claim { removed, added } in claims {
            self.removed.is_free[removed] = false;
            self.added.is_free[added] = false;
            if claims_on_removed[&removed] == 1 && claims_on_added[&added] == 1 {
                self.pairs.push(Pair {
                    before: self.removed.leftovers[removed].id,
                    after: self.added.leftovers[added].id,
                    by: Evidence::Rule,
                });
            }
        }
    }
}

/// One side's leftovers.
struct Side<'a> {
    leftovers: &'a [Leftover<'a>],
    by_name: HashMap<&'a str, usize>,
    /// Whether each can still be paired. Two that share a reduced name never can.
    is_free: Vec<bool>,
}

/// A leftover whose name, without `wrapper`, is that of a leftover of the other side.
struct Unwrapped<'a> {
    wrapper: &'a str,
    /// Its index on its own side.
    wrapped: usize,
    /// The index of the other.
    bare: usize,
}

impl<'a> Side<'a> {
    fn new(leftovers: &'a [Leftover<'a>]) -> Self {
        let mut by_name = HashMap::with_capacity(leftovers.len());
        let mut is_free = vec![true; leftovers.len()];
        for (index, leftover) in leftovers.iter().enumerate() {
            if let Some(namesake) = by_name.insert(leftover.name.as_ref(), index) {
                is_free[namesake] = false;
                is_free[index] = false;
            }
        }
        Self {
            leftovers,
            by_name,
            is_free,
        }
    }

    /// The leftovers that can still be paired, with their indices.
    fn free(&self) -> impl Iterator<Item = (usize, &'a Leftover<'a>)> {
        self.leftovers
            .iter()
            .enumerate()
            .filter(|(index, _)| self.is_free[*index])
    }

    fn find(&self, name: &str, shape: &[u64]) -> Option<usize> {
        let index = *self.by_name.get(name)?;
        let fits = self.is_free[index] && self.leftovers[index].shape == shape;
        fits.then_some(index)
    }

    /// Each way in which dropping a wrapper from one of these names gives one of `other`'s.
    fn unwrap_into(&self, other: &Side) -> Vec<Unwrapped<'a>> {
        // Most candidates are ruled out by their length, with no name built and hashed.
        let lengths: HashSet<usize> = other
            .free()
            .map(|(_, leftover)| leftover.name.len())
            .collect();
        let mut found = Vec::new();
        let mut bare_name = String::new();
        for (wrapped, leftover) in self.free() {
            let name: &'a str = &leftover.name;
            // In `a.a.w` either `a.` can be dropped. That is one claim, not two.
            let mut last_found = None;
            for range in possible_wrappers(name) {
                if !lengths.contains(&(name.len() - range.len())) {
                    continue;
                }
                bare_name.clear();
                bare_name.push_str(&name[..range.start]);
                bare_name.push_str(&name[range.end..]);
                if let Some(bare) = other.find(&bare_name, leftover.shape)
                    && last_found != Some(bare)
                {
                    last_found = Some(bare);
                    found.push(Unwrapped {
                        wrapper: &name[range],
                        wrapped,
                        bare,
                    });
                }
            }
        }
        found
    }
}

/// Each run of segments in `name` that could be a wrapper, with its trailing separator.
fn possible_wrappers(name: &str) -> Vec<Range<usize>> {
    let starts: Vec<usize> = segment_starts(name).take(MAX_WRAPPER_DEPTH).collect();
    let mut wrappers = Vec::new();
    for (index, &wrapper_start) in starts.iter().enumerate() {
        for &[start, next_start] in starts[index..].array_windows().take(MAX_WRAPPER_SEGMENTS) {
            // A number is a layer or an expert, and no wrapper holds one.
            let segment = &name[start..next_start - 1];
            if segment.bytes().all(|byte| byte.is_ascii_digit()) {
                break;
            }
            wrappers.push(wrapper_start..next_start);
        }
    }
    wrappers
}

#[cfg(test)]
mod tests {
    use crate::catalog::{Catalog, Dtype, TensorDescriptor};

    fn catalog(names: &[&str]) -> Catalog {
        let tensor = |name: &&str| TensorDescriptor::computed(name, Dtype::U8, &[4], 4).unwrap();
        Catalog::new(names.iter().map(tensor).collect()).unwrap()
    }

    /// Each pair as `BEFORE → AFTER`, sorted.
    fn paired(removed: &[&str], added: &[&str]) -> Vec<String> {
        let before = catalog(removed);
        let after = catalog(added);
        let pairs = super::pairs(
            &before,
            &after,
            before.ids().collect(),
            after.ids().collect(),
        );
        let mut pairs: Vec<_> = pairs
            .iter()
            .map(|pair| {
                format!(
                    "{} → {}",
                    before[pair.before].name(),
                    after[pair.after].name()
                )
            })
            .collect();
        pairs.sort();
        pairs
    }

    #[test]
    fn wrappers_and_spellings_combine() {
        let before = [
            "module.enc.0.ln.gamma",
            "module.enc.0.q.weight",
            "conv.weight_g",
        ];
        let after = [
            "bert.enc.0.ln.weight",
            "bert.enc.0.q.base_layer.weight",
            "conv.parametrizations.weight.original0",
        ];
        let expected = [
            "conv.weight_g → conv.parametrizations.weight.original0",
            "module.enc.0.ln.gamma → bert.enc.0.ln.weight",
            "module.enc.0.q.weight → bert.enc.0.q.base_layer.weight",
        ];
        assert_eq!(paired(&before, &after), expected);
    }

    #[test]
    fn a_models_own_prefix_may_change() {
        assert_eq!(
            paired(&["transformer.h.w"], &["model.h.w"]),
            ["transformer.h.w → model.h.w"]
        );
    }

    #[test]
    fn an_unknown_wrapper_is_inferred_from_two_names() {
        let pairs = paired(&["a.b.w", "a.c.w"], &["a.my.own.c.w", "a.my.own.b.w"]);
        assert_eq!(pairs, ["a.b.w → a.my.own.b.w", "a.c.w → a.my.own.c.w"]);
    }

    #[test]
    fn a_doubtful_pair_is_not_made() {
        assert!(paired(&["vocab_transform.weight"], &["pre_classifier.weight"]).is_empty());
        assert!(paired(&["norm.weight"], &["layers.4.norm.weight"]).is_empty());
        assert!(paired(&["e.attention.out.w", "z"], &["e.out.w", "y"]).is_empty());
        assert!(paired(&["bias"], &["head.bias"]).is_empty());
        assert!(paired(&["bias"], &["head.bias", "head.weight"]).is_empty());
    }

    #[test]
    fn a_tensor_that_two_wrappers_claim_is_not_paired() {
        let both = ["teacher.a.w", "teacher.a.b", "student.a.w", "student.a.b"];
        assert!(paired(&["a.w", "a.b"], &both).is_empty());
        assert!(paired(&["a.w"], &["module.a.w", "_orig_mod.a.w"]).is_empty());
    }
}
