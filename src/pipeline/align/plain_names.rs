//! Reduces a name to its plain form: without the wrappers and old spellings that stdiff knows.

use std::borrow::Cow;

/// Added by training wrappers, and never part of a model.
const WRAPPERS: &[&str] = &[
    "module.",
    "_orig_mod.",
    "base_model.model.",
    "base_layer.",
    "_fsdp_wrapped_module.",
    "_checkpoint_wrapped_module.",
    "_forward_module.",
];

/// sentence-transformers' wrapper. It is one only at the front, or straight after another:
/// elsewhere the 0 is a layer.
const LEADING_WRAPPER: &str = "0.auto_model.";

/// The prefixes under which a model with a head holds its body.
const ROOTS: &[&str] = &["model.", "transformer."];

/// Where each segment of a name starts.
pub(super) fn segment_starts(name: &str) -> impl Iterator<Item = usize> {
    let after_separators = name.match_indices(['.', '/']).map(|(offset, _)| offset + 1);
    std::iter::once(0).chain(after_separators)
}

/// `name` without known wrappers, and with today's spelling of its last segment.
pub(super) fn plain(name: &str) -> Cow<'_, str> {
    // What lies before `rest_start` has been copied to `kept`, or was a wrapper.
    let mut kept = String::new();
    let mut rest_start = 0;
    let mut leaf_start = 0;
    for start in segment_starts(name) {
        leaf_start = start;
        if start < rest_start {
            continue;
        }
        let tail = &name[start..];
        let mut wrapper = WRAPPERS.iter().find(|wrapper| tail.starts_with(**wrapper));
        if start == rest_start && tail.starts_with(LEADING_WRAPPER) {
            wrapper = Some(&LEADING_WRAPPER);
        }
        if let Some(wrapper) = wrapper {
            kept.push_str(&name[rest_start..start]);
            rest_start = start + wrapper.len();
        }
    }
    match current_spelling(&name[leaf_start..]) {
        Some(leaf) => Cow::Owned(kept + &name[rest_start..leaf_start] + leaf),
        None if kept.is_empty() => Cow::Borrowed(&name[rest_start..]),
        None => Cow::Owned(kept + &name[rest_start..]),
    }
}

/// The plain form, without the model's own prefix.
pub(super) fn unrooted(name: &str) -> Cow<'_, str> {
    let name = plain(name);
    match ROOTS.iter().find_map(|root| name.strip_prefix(root)) {
        Some(rest) => Cow::Owned(rest.to_owned()),
        None => name,
    }
}

/// What a parameter is called today: TensorFlow's names for a norm, and torch's old weight norm.
fn current_spelling(leaf: &str) -> Option<&'static str> {
    match leaf {
        "gamma" => Some("weight"),
        "beta" => Some("bias"),
        "weight_g" => Some("parametrizations.weight.original0"),
        "weight_v" => Some("parametrizations.weight.original1"),
        _ => None,
    }
}
