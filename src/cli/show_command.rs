//! The `stdiff show` command that looks at a pair as a diff's flags do.

use std::path::Path;

use super::args::DiffArgs;

/// Its words, but for the tensor's name.
pub fn show_command(args: &DiffArgs, before: &Path, after: &Path) -> Vec<String> {
    let mut words = vec![
        "stdiff".to_owned(),
        "show".to_owned(),
        printable(before, "BEFORE"),
        printable(after, "AFTER"),
    ];
    let alignment = &args.compare.alignment;
    let training = &args.training;
    let path = |path: Option<&Path>, stand_in| path.map(|path| printable(path, stand_in));

    let mut values = vec![
        ("--variant", args.input.variant.clone()),
        ("--before-prefix", alignment.before_prefix.clone()),
        ("--after-prefix", alignment.after_prefix.clone()),
        ("--cast", args.compare.cast.clone()),
        ("--lora", path(training.lora.as_deref(), "ADAPTER")),
        ("--base", path(training.base.as_deref(), "BASE")),
        ("--policy", path(args.gate.policy.as_deref(), "FILE")),
    ];
    values.extend(
        alignment
            .rename
            .iter()
            .map(|rule| ("--rename", Some(rule.clone()))),
    );
    for (flag, value) in values {
        if let Some(value) = value {
            words.extend([flag.to_owned(), value]);
        }
    }

    let switches = [
        ("--raw", args.input.raw),
        ("--no-renames", args.compare.no_renames),
        ("--updates", training.updates),
    ];
    for (flag, is_on) in switches {
        if is_on {
            words.push(flag.to_owned());
        }
    }
    words
}

/// A path as it was typed, or `stand_in` for a URL that may hold a password or a signature.
fn printable(path: &Path, stand_in: &str) -> String {
    let text = path.to_string_lossy();
    let is_url = text.contains("://") && !text.starts_with("hf://");
    if is_url && text.contains(['@', '?', '#']) {
        return stand_in.to_owned();
    }
    text.into_owned()
}
