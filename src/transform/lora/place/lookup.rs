//! Finds the tensor of a checkpoint that a name in PEFT's model stands for.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::load_renames::names_in_memory;
use crate::checkpoint::Tensor;

/// The tensors that a name stands for, by their indexes.
#[derive(Clone, Copy, Default)]
pub(super) enum Found {
    #[default]
    Nothing,
    One(usize),
    /// Two of them.
    Several {
        first: usize,
        second: usize,
    },
}

impl Found {
    pub fn one(self) -> Option<usize> {
        match self {
            Self::One(index) => Some(index),
            Self::Nothing | Self::Several { .. } => None,
        }
    }

    /// What either has found.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::One(first), Self::One(second)) if first != second => {
                Self::Several { first, second }
            }
            (Self::Nothing, _) | (Self::One(_), Self::Several { .. }) => other,
            _ => self,
        }
    }

    /// Looks further only if nothing has been found.
    pub fn or_else(self, look: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Nothing => look(),
            _ => self,
        }
    }
}

/// A checkpoint's tensors, by the names that an adapter may have for them.
pub(super) struct Lookup<'a> {
    pub tensors: &'a [Tensor],
    as_stored: Index,
    /// Most adapters never need it.
    in_memory: OnceCell<Index>,
}

impl<'a> Lookup<'a> {
    pub fn new(tensors: &'a [Tensor]) -> Self {
        let mut as_stored = Index::default();
        for (index, tensor) in tensors.iter().enumerate() {
            as_stored.insert(tensor.name(), index);
        }
        Self {
            tensors,
            as_stored,
            in_memory: OnceCell::new(),
        }
    }

    /// The closest kind of match decides.
    pub fn find(&self, name: &str) -> Found {
        self.find_whole_name(name)
            .or_else(|| self.as_stored.but_for_prefix(name))
            .or_else(|| self.in_memory().but_for_prefix(name))
            .or_else(|| self.find_older_name(name))
    }

    /// As [`Self::find`], where that is one tensor.
    pub fn tensor(&self, name: &str) -> Option<&'a Tensor> {
        Some(&self.tensors[self.find(name).one()?])
    }

    /// What this checkpoint calls the tensor that is `name` in memory, if it has that tensor.
    pub fn name_in_file<'n>(&'n self, name: &'n str) -> &'n str {
        match self.find_whole_name(name).one() {
            Some(index) => self.tensors[index].name(),
            None => name,
        }
    }

    fn find_whole_name(&self, name: &str) -> Found {
        let found = self.as_stored.exactly(name);
        found.or_else(|| self.in_memory().exactly(name))
    }

    /// An adapter from before a rename has the older name, and its base may have been saved since.
    fn find_older_name(&self, name: &str) -> Found {
        let mut found = Found::Nothing;
        for newer_name in names_in_memory(name) {
            found = found.and(self.find_whole_name(&newer_name));
        }
        found
    }

    fn in_memory(&self) -> &Index {
        self.in_memory.get_or_init(|| {
            let mut in_memory = Index::default();
            for (index, tensor) in self.tensors.iter().enumerate() {
                for name in names_in_memory(tensor.name()) {
                    in_memory.insert(&name, index);
                }
            }
            in_memory
        })
    }
}

#[derive(Default)]
struct Index {
    by_name: HashMap<String, Found>,
    by_unprefixed_name: HashMap<String, Found>,
}

impl Index {
    fn insert(&mut self, name: &str, index: usize) {
        let found = self.by_name.entry(name.to_owned()).or_default();
        *found = found.and(Found::One(index));
        if let Some(rest) = unprefixed(name) {
            let found = self.by_unprefixed_name.entry(rest.to_owned()).or_default();
            *found = found.and(Found::One(index));
        }
    }

    fn exactly(&self, name: &str) -> Found {
        self.by_name.get(name).copied().unwrap_or_default()
    }

    /// Loaders add or drop the model's own prefix, such as `transformer.`, so a file may lack it or
    /// have it.
    fn but_for_prefix(&self, name: &str) -> Found {
        let without = unprefixed(name).map_or(Found::Nothing, |rest| self.exactly(rest));
        without.or_else(|| {
            self.by_unprefixed_name
                .get(name)
                .copied()
                .unwrap_or_default()
        })
    }
}

/// A name without its first segment, unless that leaves a bare `weight` or `bias`.
fn unprefixed(name: &str) -> Option<&str> {
    let (_, rest) = name.split_once('.')?;
    rest.contains('.').then_some(rest)
}
