//! Pairs leftovers whose names differ by a wrapper or by a known spelling.
//!
//! Names are first reduced to a plain form. A further wrapper is then a run of segments whose
//! removal turns a name of one side into a name of the other, with the same shape. Each name is
//! looked up a bounded number of times, so the time is linear in their number.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

/// Added by training wrappers, and never part of a model.
const WRAPPERS: [&str; 8] = [
    "module.",
    "_orig_mod.",
    "base_model.model.",
    "base_layer.",
    "_fsdp_wrapped_module.",
    "_checkpoint_wrapped_module.",
    "_forward_module.",
    "0.auto_model.",
];
const ROOTS: [&str; 2] = ["model.", "transformer."];
const SPELLINGS: [(&str, &str); 4] = [
    ("gamma", "weight"),
    ("beta", "bias"),
    ("weight_g", "parametrizations.weight.original0"),
    ("weight_v", "parametrizations.weight.original1"),
];
const MAX_WRAPPER_SEGMENTS: usize = 4;
/// Wrappers are looked for this deep into a name.
const MAX_DEPTH: usize = 24;

type Leftover<'a> = (&'a str, &'a [u64]);

/// Where each segment starts.
pub(super) fn segment_starts(name: &str) -> impl Iterator<Item = usize> + Clone {
    std::iter::once(0).chain(
        name.bytes()
            .enumerate()
            .filter(|(_, byte)| matches!(byte, b'.' | b'/'))
            .map(|(at, _)| at + 1),
    )
}

fn plain(name: &str) -> Cow<'_, str> {
    let (mut kept, mut from, mut leaf) = (String::new(), 0, 0);
    for start in segment_starts(name) {
        leaf = start;
        let wrapper = WRAPPERS
            .iter()
            .find(|wrapper| start >= from && name[start..].starts_with(**wrapper));
        // `0.auto_model.` is a wrapper at the front alone; elsewhere the 0 is a layer.
        if let Some(wrapper) = wrapper.filter(|wrapper| start == from || !wrapper.starts_with('0'))
        {
            kept.push_str(&name[from..start]);
            from = start + wrapper.len();
        }
    }
    match SPELLINGS.iter().find(|(old, _)| name[leaf..] == **old) {
        Some((_, new)) => Cow::Owned(kept + &name[from..leaf] + new),
        None if kept.is_empty() => Cow::Borrowed(&name[from..]),
        None => Cow::Owned(kept + &name[from..]),
    }
}

/// One side's leftovers by plain name. A plain name that two share stands for neither.
struct Side<'a> {
    names: &'a [Cow<'a, str>],
    leftovers: &'a [Leftover<'a>],
    index: HashMap<&'a str, Option<usize>>,
    free: Vec<bool>,
}

impl<'a> Side<'a> {
    fn new(names: &'a [Cow<'a, str>], leftovers: &'a [Leftover<'a>]) -> Self {
        let mut index = HashMap::with_capacity_and_hasher(names.len(), Default::default());
        let mut free = vec![true; names.len()];
        for (at, name) in names.iter().enumerate() {
            let holder: &mut Option<usize> = index.entry(&**name).or_insert(Some(at));
            if *holder != Some(at) {
                free[at] = false;
                holder
                    .take()
                    .into_iter()
                    .for_each(|first| free[first] = false);
            }
        }
        Self {
            names,
            leftovers,
            index,
            free,
        }
    }

    fn find(&self, name: &str, shape: &[u64]) -> Option<usize> {
        self.index
            .get(name)
            .copied()
            .flatten()
            .filter(|&at| self.free[at] && self.leftovers[at].1 == shape)
    }

    fn unpaired(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.names
            .iter()
            .enumerate()
            .filter(|(at, _)| self.free[*at])
            .map(|(at, name)| (at, &**name))
    }

    /// Each way in which dropping a run from one of our names gives one of `other`'s.
    fn unwrap_into(&self, other: &Side, mut found: impl FnMut(&'a str, usize, usize)) {
        let lengths: HashSet<usize> = other.unpaired().map(|(_, name)| name.len()).collect();
        let (mut starts, mut short) = (Vec::new(), String::new());
        for (at, name) in self.unpaired() {
            starts.clear();
            starts.extend(segment_starts(name).take(MAX_DEPTH));
            let mut last = None;
            for (first, &from) in starts.iter().enumerate() {
                for pair in starts[first..].windows(2).take(MAX_WRAPPER_SEGMENTS) {
                    // A number is a layer or an expert, and no wrapper holds one.
                    if name[pair[0]..pair[1] - 1]
                        .bytes()
                        .all(|byte| byte.is_ascii_digit())
                    {
                        break;
                    }
                    if !lengths.contains(&(name.len() - (pair[1] - from))) {
                        continue;
                    }
                    short.clear();
                    short.extend([&name[..from], &name[pair[1]..]]);
                    if let Some(partner) = other
                        .find(&short, self.leftovers[at].1)
                        .filter(|&partner| last != Some(partner))
                    {
                        last = Some(partner);
                        found(&name[from..pair[1]], at, partner);
                    }
                }
            }
        }
    }
}

/// Indices into `removed` and `added` that are one tensor.
pub(super) fn pair(removed: &[Leftover], added: &[Leftover]) -> Vec<(usize, usize)> {
    let mut pairs = pair_by(plain, removed, added);
    if pairs.len() < removed.len().min(added.len()) {
        // A model's own prefix is taken off last, because names with and without it can be different tensors.
        let taken: [HashSet<usize>; 2] = [
            pairs.iter().map(|pair| pair.0).collect(),
            pairs.iter().map(|pair| pair.1).collect(),
        ];
        let [(old, removed), (new, added)]: [(Vec<usize>, Vec<Leftover>); 2] =
            [(removed, &taken[0]), (added, &taken[1])].map(|(side, taken)| {
                side.iter()
                    .copied()
                    .enumerate()
                    .filter(|(at, _)| !taken.contains(at))
                    .unzip()
            });
        pairs.extend(
            pair_by(unrooted, &removed, &added)
                .into_iter()
                .map(|(from, to)| (old[from], new[to])),
        );
    }
    pairs
}

fn unrooted(name: &str) -> Cow<'_, str> {
    let name = plain(name);
    ROOTS
        .iter()
        .find_map(|root| name.strip_prefix(root))
        .map_or(name.clone(), |rest| rest.to_owned().into())
}

fn pair_by(
    reduce: fn(&str) -> Cow<'_, str>,
    removed: &[Leftover],
    added: &[Leftover],
) -> Vec<(usize, usize)> {
    if removed.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let [old_names, new_names] = [removed, added].map(|side| {
        side.iter()
            .map(|(name, _)| reduce(name))
            .collect::<Vec<_>>()
    });
    let (mut old, mut new) = (Side::new(&old_names, removed), Side::new(&new_names, added));
    let mut pairs: Vec<_> = old
        .unpaired()
        .filter_map(|(from, name)| Some((from, new.find(name, removed[from].1)?)))
        .collect();
    pairs
        .iter()
        .for_each(|&(from, to)| (old.free[from], new.free[to]) = (false, false));

    let mut by_wrapper = HashMap::<(&str, bool), Vec<(usize, usize)>>::default();
    old.unwrap_into(&new, |wrapper, from, to| {
        by_wrapper
            .entry((wrapper, false))
            .or_default()
            .push((from, to))
    });
    new.unwrap_into(&old, |wrapper, to, from| {
        by_wrapper
            .entry((wrapper, true))
            .or_default()
            .push((from, to))
    });
    let mut wrappers: Vec<_> = by_wrapper.into_values().collect();
    // One name that fits is no evidence, unless the wrapper is in front and nothing else is left over.
    let in_front = |(from, to): (usize, usize)| {
        let (old, new) = (&*old_names[from], &*new_names[to]);
        (old.ends_with(new) || new.ends_with(old)) && old.contains('.') && new.contains('.')
    };
    wrappers.retain(|edges| {
        edges.len() > 1 || (removed.len() + added.len() == 2 && in_front(edges[0]))
    });
    wrappers.sort_by_key(|edges| Reverse(edges.len()));

    // The wrapper that explains more goes first. Where two explain as much and claim one tensor,
    // as `teacher.` and `student.` do, neither gets it.
    for equals in wrappers.chunk_by(|a, b| a.len() == b.len()) {
        let open: Vec<_> = equals
            .iter()
            .flatten()
            .copied()
            .filter(|&(from, to)| old.free[from] && new.free[to])
            .collect();
        let mut claims = HashMap::<(usize, bool), usize>::default();
        open.iter()
            .flat_map(|&(from, to)| [(from, false), (to, true)])
            .for_each(|end| *claims.entry(end).or_default() += 1);
        for (from, to) in open {
            (old.free[from], new.free[to]) = (false, false);
            pairs.extend((claims[&(from, false)] + claims[&(to, true)] == 2).then_some((from, to)));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    fn paired(removed: &[&str], added: &[&str]) -> Vec<(usize, usize)> {
        let [removed, added] = [removed, added].map(|names| {
            names
                .iter()
                .map(|&name| (name, &[4u64][..]))
                .collect::<Vec<_>>()
        });
        let mut pairs = super::pair(&removed, &added);
        pairs.sort_unstable();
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
        assert_eq!(paired(&before, &after), [(0, 0), (1, 1), (2, 2)]);
        assert_eq!(paired(&["transformer.h.w"], &["model.h.w"]), [(0, 0)]);
        assert_eq!(
            paired(&["a.b.w", "a.c.w"], &["a.my.own.c.w", "a.my.own.b.w"]),
            [(0, 1), (1, 0)]
        );
    }

    #[test]
    fn a_doubtful_pair_is_not_made() {
        assert_eq!(
            paired(&["vocab_transform.weight"], &["pre_classifier.weight"]),
            []
        );
        assert_eq!(
            paired(
                &["a.w", "a.b"],
                &["teacher.a.w", "teacher.a.b", "student.a.w", "student.a.b"]
            ),
            []
        );
        assert_eq!(paired(&["norm.weight"], &["layers.4.norm.weight"]), []);
        assert_eq!(paired(&["e.attention.out.w", "z"], &["e.out.w", "y"]), []);
        assert_eq!(paired(&["bias"], &["head.bias"]), []);
        assert_eq!(paired(&["bias"], &["head.bias", "head.weight"]), []);
        assert_eq!(paired(&["a.w"], &["module.a.w", "_orig_mod.a.w"]), []);
    }
}
