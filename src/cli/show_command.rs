//! The `stdiff show` command that looks at a pair as a diff's flags do.

use std::path::Path;

use stdiff::SettingKind;

use super::args::DiffArgs;
use super::flags::Given;

/// The settings that have a say in which values a tensor's name stands for.
const SHAPING: [&str; 11] = [
    "variant",
    "before-prefix",
    "after-prefix",
    "cast",
    "lora",
    "base",
    "policy",
    "rename",
    "raw",
    "no-renames",
    "updates",
];

/// Its words, but for the tensor's name.
pub fn show_command(args: &DiffArgs, before: &Path, after: &Path) -> Vec<String> {
    let mut words = vec![
        "stdiff".to_owned(),
        "show".to_owned(),
        printable(before, "BEFORE"),
        printable(after, "AFTER"),
    ];
    for name in SHAPING {
        let given = args.flags.given().iter();
        for Given { setting, value } in given.filter(|given| given.setting.name == name) {
            words.push(format!("--{name}"));
            match setting.kind {
                SettingKind::Switch => {}
                SettingKind::Path => words.push(printable(Path::new(value), setting.value_name)),
                _ => words.push(value.to_string_lossy().into_owned()),
            }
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
