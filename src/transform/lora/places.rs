//! Finds the tensor of a checkpoint that an adapter's name stands for.

use foldhash::HashMap;

use crate::checkpoint::Tensor;

/// The usual names of an input embedding, and of the output layer that may be tied to it.
const EMBEDDINGS: [&str; 6] = [
    "embed_tokens",
    "wte",
    "word_embeddings",
    "embed_in",
    "tok_embeddings",
    "shared",
];
const HEADS: [&str; 2] = ["lm_head", "embed_out"];

#[derive(Default)]
pub(super) struct Places {
    exact: HashMap<String, usize>,
    /// By name without its first segment; `None` where several share that.
    unprefixed: HashMap<String, Option<usize>>,
    embeddings: Vec<usize>,
}

fn unprefixed(name: &str) -> Option<&str> {
    name.split_once('.')
        .map(|(_, rest)| rest)
        .filter(|rest| rest.contains('.'))
}

fn is_weight_of(name: &str, modules: &[&str]) -> bool {
    name.strip_suffix(".weight")
        .and_then(|module| module.rsplit('.').next())
        .is_some_and(|module| modules.contains(&module))
}

impl Places {
    pub fn new(tensors: &[Tensor]) -> Self {
        let mut places = Self::default();
        for (at, tensor) in tensors.iter().enumerate() {
            let name = tensor.alias.as_deref().unwrap_or(tensor.name());
            places.exact.insert(name.to_owned(), at);
            if let Some(rest) = unprefixed(name) {
                places
                    .unprefixed
                    .entry(rest.to_owned())
                    .and_modify(|shared| *shared = None)
                    .or_insert(Some(at));
            }
            places
                .embeddings
                .extend(is_weight_of(name, &EMBEDDINGS).then_some(at));
        }
        places
    }

    /// Loaders add or drop the model's own prefix, such as `transformer.`, so a file may lack it or have it.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact
            .get(name)
            .or_else(|| self.exact.get(unprefixed(name)?))
            .copied()
            .or_else(|| *self.unprefixed.get(name)?)
    }

    /// The input embedding, if `name` is the weight of an output layer that the checkpoint does not store.
    pub fn tied_to(&self, name: &str) -> Option<usize> {
        let &[embedding] = &self.embeddings[..] else {
            return None;
        };
        (is_weight_of(name, &HEADS) && self.find(name).is_none()).then_some(embedding)
    }
}
