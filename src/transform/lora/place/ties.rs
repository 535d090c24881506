//! Parameters that a model has under two names and its file under one, and what an adapter does to
//! such a tie.

use super::lookup::{Found, Lookup};
use crate::checkpoint::Tensor;
use crate::names::roles::{ends_in, is_embedding, is_head};
use crate::transform::lora::module::{Changes, Owner, Replacement};

/// The layers that a model has in place of a language-model head.
const TASK_HEADS: &[&str] = &["score", "classifier", "qa_outputs"];

/// The name of a head that neither the adapter nor a checkpoint holds, by the start of its
/// embedding's. A bare backbone has none of these prefixes, and no head.
const USUAL_HEADS: &[UsualHead] = &[
    usual("model.", "lm_head.weight"),
    usual("transformer.", "lm_head.weight"),
    usual("shared.", "lm_head.weight"),
    usual("gpt_neox.", "lm_head.weight"),
    usual("language_model.model.", "language_model.lm_head.weight"),
    usual("bert.", "cls.predictions.decoder.weight"),
    usual("roberta.", "lm_head.decoder.weight"),
    usual("distilbert.", "vocab_projector.weight"),
];

struct UsualHead {
    embedding_prefix: &'static str,
    name: &'static str,
}

const fn usual(embedding_prefix: &'static str, name: &'static str) -> UsualHead {
    UsualHead {
        embedding_prefix,
        name,
    }
}

/// A head that was tied to an embedding, and keeps the values that the embedding had.
pub(in crate::transform::lora) struct UntiedHead {
    pub name: String,
    /// Its index in the base.
    pub embedding: usize,
}

/// The head that the base gains because the adapter has its own copy of the embedding, and none of
/// the head.
pub(super) fn untied_head(changes: &Changes, base: &Lookup, after: &Lookup) -> Option<UntiedHead> {
    let saved = changes
        .replacements
        .iter()
        .find(|replacement| replacement.is_saved() && is_embedding(&replacement.name))?;
    let embedding = base.find(&saved.name).one()?;
    let is_saved_head = |replacement: &Replacement| {
        is_head(&replacement.name) && !is_copy_of_shared_head(replacement, changes)
    };
    let stores_head = base.tensors.iter().any(|tensor| is_head(tensor.name()));
    if stores_head || changes.replacements.iter().any(is_saved_head) || is_kept_tied(changes) {
        return None;
    }
    let name = match named_head(changes, after) {
        Some(name) => name,
        None => usual_head(saved, changes, base)?.to_owned(),
    };
    Some(UntiedHead {
        name: after.name_in_file(&name).to_owned(),
        embedding,
    })
}

/// The name of a head that the adapter or AFTER shows the model to have.
fn named_head(changes: &Changes, after: &Lookup) -> Option<String> {
    let targets = changes.modules.iter();
    let targets = targets.map(|module| format!("{}.weight", module.path.as_str()));
    let replaced = changes.replacements.iter().map(|whole| whole.name.clone());
    let in_after = after.tensors.iter().map(|tensor| tensor.name().to_owned());
    targets
        .chain(replaced)
        .chain(in_after)
        .find(|name| is_head(name))
}

fn usual_head(embedding: &Replacement, changes: &Changes, base: &Lookup) -> Option<&'static str> {
    let replaced = changes.replacements.iter().map(|whole| whole.name.as_str());
    let mut names = replaced.chain(base.tensors.iter().map(Tensor::name));
    let is_task_head = |name: &str| {
        name.split('.')
            .next()
            .is_some_and(|top| TASK_HEADS.contains(&top))
    };
    if !changes.may_have_lm_head || names.any(is_task_head) {
        return None;
    }
    let mut heads = USUAL_HEADS.iter();
    let head = heads.find(|head| embedding.name.starts_with(head.embedding_prefix))?;
    Some(head.name)
}

/// With `ensure_weight_tying`, PEFT saves its one copy of the embedding as the head's too.
fn is_kept_tied(changes: &Changes) -> bool {
    let mut replacements = changes.replacements.iter();
    changes.ensures_tying
        && replacements.any(|whole| is_head(&whole.name) && whole.owner != Owner::BaseLayer)
}

/// Whether the weight of a head that the base does not store was still the model's tied parameter
/// when it was saved. PEFT saves that under both names, as it does when the vocabulary has grown.
pub(super) fn is_copy_of_shared_head(head: &Replacement, changes: &Changes) -> bool {
    let has_embedding = || {
        changes
            .replacements
            .iter()
            .any(|whole| is_embedding(&whole.name))
    };
    match head.owner {
        Owner::BaseLayer => true,
        Owner::Model => has_embedding(),
        Owner::SavedModule => changes.ensures_tying && has_embedding(),
    }
}

/// Whether a replacement is a parameter of its own, where the base's was tied to others.
pub(super) fn is_own_copy(replacement: &Replacement, changes: &Changes) -> bool {
    if replacement.is_saved() {
        return true;
    }
    is_head(&replacement.name) && !is_copy_of_shared_head(replacement, changes)
}

/// The input embedding, if `name` is the weight of an output layer that is not stored.
pub(super) fn embedding_tied_to(name: &str, base: &Lookup) -> Option<usize> {
    if !is_head(name) || !matches!(base.find(name), Found::Nothing) {
        return None;
    }
    let mut found = Found::Nothing;
    for (index, tensor) in base.tensors.iter().enumerate() {
        if is_embedding(tensor.name()) {
            found = found.and(Found::One(index));
        }
    }
    found.one()
}

/// The other name of the output bias of BERT and its kin: `X.decoder.bias` is `X.bias`.
pub(super) fn other_name_of_bias(name: &str) -> Option<String> {
    let path = name.strip_suffix(".bias")?;
    let head = path.strip_suffix(".decoder").unwrap_or(path);
    if !ends_in(head, &["predictions", "lm_head"]) {
        return None;
    }
    if head == path {
        return Some(format!("{head}.decoder.bias"));
    }
    Some(format!("{head}.bias"))
}
