//! The `stdiff show` command that looks at a pair as a diff's flags do.

use std::path::Path;

use super::settings::Settings;
use crate::policy::SettingKind;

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

impl Settings {
    /// The words of the command that looks inside a tensor of this pair, as these settings see it, but for
    /// the tensor's name. They are for [`Style::show_command`](crate::Style::show_command).
    pub fn show_command(&self, before: &Path, after: &Path) -> Vec<String> {
        let mut words = vec![
            "stdiff".to_owned(),
            "show".to_owned(),
            printable(before, "BEFORE"),
            printable(after, "AFTER"),
        ];
        for name in SHAPING {
            for given in self.given.iter().filter(|given| given.setting.name == name) {
                let flag = format!("--{name}");
                match given.setting.kind {
                    SettingKind::Switch => words.push(flag),
                    SettingKind::Path => {
                        let path = printable(Path::new(&given.value), given.setting.value_name);
                        words.extend([flag, path]);
                    }
                    _ => words.extend([flag, given.value.to_string_lossy().into_owned()]),
                }
            }
        }
        words
    }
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
