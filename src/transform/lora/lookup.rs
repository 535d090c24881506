//! Finds the tensor of a checkpoint that an adapter's name stands for.

use foldhash::HashMap;

use crate::checkpoint::Tensor;

/// The usual names of an input embedding.
const EMBEDDINGS: &[&str] = &[
    "embed_tokens",
    "wte",
    "word_embeddings",
    "embed_in",
    "tok_embeddings",
    "shared",
];
/// The usual names of the output layer that may be tied to it.
const HEADS: &[&str] = &["lm_head", "embed_out"];

/// The index of each tensor of a list, by the names that an adapter may have for it.
#[derive(Default)]
pub(super) struct Lookup {
    by_name: HashMap<String, usize>,
    /// By name without its first segment; `None` where several share that.
    by_unprefixed_name: HashMap<String, Option<usize>>,
    embeddings: Vec<usize>,
}

impl Lookup {
    pub fn new(tensors: &[Tensor]) -> Self {
        let mut lookup = Self::default();
        for (index, tensor) in tensors.iter().enumerate() {
            let name = tensor.name();
            lookup.by_name.insert(name.to_owned(), index);
            if let Some(rest) = unprefixed(name) {
                lookup
                    .by_unprefixed_name
                    .entry(rest.to_owned())
                    .and_modify(|shared| *shared = None)
                    .or_insert(Some(index));
            }
            if is_weight_of(name, EMBEDDINGS) {
                lookup.embeddings.push(index);
            }
        }
        lookup
    }

    /// Loaders add or drop the model's own prefix, such as `transformer.`, so a file may lack it or
    /// have it.
    pub fn find(&self, name: &str) -> Option<usize> {
        if let Some(&index) = self.by_name.get(name) {
            return Some(index);
        }
        if let Some(&index) = unprefixed(name).and_then(|rest| self.by_name.get(rest)) {
            return Some(index);
        }
        *self.by_unprefixed_name.get(name)?
    }

    /// The input embedding, if `name` is the weight of an output layer that is not stored.
    pub fn tied_to(&self, name: &str) -> Option<usize> {
        let &[embedding] = self.embeddings.as_slice() else {
            return None;
        };
        let is_missing_head = is_weight_of(name, HEADS) && self.find(name).is_none();
        is_missing_head.then_some(embedding)
    }
}

/// A name without its first segment, unless that leaves a bare `weight` or `bias`.
fn unprefixed(name: &str) -> Option<&str> {
    let (_, rest) = name.split_once('.')?;
    rest.contains('.').then_some(rest)
}

fn is_weight_of(name: &str, modules: &[&str]) -> bool {
    let Some(path) = name.strip_suffix(".weight") else {
        return false;
    };
    let module = path.rsplit('.').next().unwrap_or(path);
    modules.contains(&module)
}
