//! What a tensor is for, as far as the usual names tell.

/// The usual ends of the path of an input embedding.
const EMBEDDINGS: &[&str] = &[
    "embed_tokens",
    "wte",
    "word_embeddings",
    "embed_in",
    "tok_embeddings",
    "shared",
    "backbone.embedding",
    "backbone.embeddings",
];
/// The usual ends of the path of the output layer that may be tied to it.
const HEADS: &[&str] = &[
    "lm_head",
    "embed_out",
    "lm_head.decoder",
    "predictions.decoder",
    "generator_lm_head",
    "vocab_projector",
];
/// The whole paths of such layers whose names are also those of ordinary, inner ones.
const TOP_LEVEL_HEADS: &[&str] = &["proj_out", "output_projection"];

/// A segment with which a trainer's checkpoint starts the state of an optimizer or a scheduler.
const TRAINER_SEGMENT_STARTS: &[&str] = &["optimizer", "opt_state", "lr_scheduler", "rng_state"];
/// Whole segments that say the same: the slots of torch's optimizers.
const TRAINER_SEGMENTS: &[&str] = &[
    "optim",
    "exp_avg",
    "exp_avg_sq",
    "max_exp_avg_sq",
    "momentum_buffer",
    "square_avg",
];
/// The last segments of the names of a trainer's counters.
const COUNTERS: &[&str] = &["step", "global_step", "epoch", "iteration", "num_updates"];

/// What a batch norm updates in a forward pass, with no gradient.
const RUNNING_STATISTICS: &[&str] = &[
    "running_mean",
    "running_var",
    "moving_mean",
    "moving_variance",
];
const BATCH_COUNTER: &str = "num_batches_tracked";

/// Whether a trainer saved it beside the model, in order to resume.
pub(crate) fn is_trainer_state(name: &str) -> bool {
    let mut segments = name.as_bytes().split(|byte| matches!(byte, b'.' | b'/'));
    is_counter(name) || segments.any(is_trainer_segment)
}

fn is_trainer_segment(segment: &[u8]) -> bool {
    let is_whole = |whole: &&str| segment == whole.as_bytes();
    let is_start = |start: &&str| segment.starts_with(start.as_bytes());
    TRAINER_SEGMENTS.iter().any(is_whole) || TRAINER_SEGMENT_STARTS.iter().any(is_start)
}

pub(crate) fn is_counter(name: &str) -> bool {
    ends_in(name, COUNTERS) || ends_in(name, &[BATCH_COUNTER])
}

pub(crate) fn is_running_statistic(name: &str) -> bool {
    ends_in(name, RUNNING_STATISTICS)
}

pub(crate) fn is_head(name: &str) -> bool {
    let path = name.strip_suffix(".weight");
    path.is_some_and(|path| ends_in(path, HEADS) || TOP_LEVEL_HEADS.contains(&path))
}

pub(crate) fn is_embedding(name: &str) -> bool {
    let path = name.strip_suffix(".weight");
    path.is_some_and(|path| ends_in(path, EMBEDDINGS))
}

/// Whether the last whole segments of `path` are one of `ends`.
pub(crate) fn ends_in(path: &str, ends: &[&str]) -> bool {
    // The last byte rules out nearly all, and costs much less to compare than a string.
    let last_byte = path.as_bytes().last();
    let likely = ends
        .iter()
        .filter(|end| end.is_empty() || end.as_bytes().last() == last_byte);
    let mut starts = likely.filter_map(|end| path.strip_suffix(end));
    starts.any(|start| start.is_empty() || start.ends_with(['.', '/']))
}
