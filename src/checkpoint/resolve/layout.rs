//! Which files of a folder are its checkpoint, found as loaders find them.

use std::sync::LazyLock;

use regex::Regex;

use super::shards::{Dir, Index, numbered_set};
use crate::error::{Error, ErrorKind, Result};
use crate::text::some_of;
use crate::workers;

/// The usual names, in the order in which loaders prefer their formats.
const USUAL: [(&str, [&str; 3]); 2] = [
    (
        "safetensors",
        ["model", "diffusion_pytorch_model", "adapter_model"],
    ),
    (
        "bin",
        ["pytorch_model", "diffusion_pytorch_model", "adapter_model"],
    ),
];
const READABLE: [&str; 8] = [
    "safetensors",
    "bin",
    "pt",
    "pth",
    "ckpt",
    "gguf",
    "npz",
    "npy",
];
const FOREIGN: [&str; 4] = ["h5", "msgpack", "onnx", "ot"];
/// What a trainer saves beside the weights.
const TRAINER_STATE: [&str; 7] = [
    "optimizer",
    "scheduler",
    "training_args",
    "rng_state",
    "scaler",
    "random_states",
    "trainer_state",
];

pub(super) enum Layout {
    Indexed(Index),
    Files(Vec<String>),
}

impl Layout {
    pub fn files(&self) -> &[String] {
        match self {
            Self::Indexed(index) => &index.files,
            Self::Files(files) => files,
        }
    }
}

/// A folder, with its files if it can be listed.
pub(super) struct Listing<'a> {
    pub dir: Dir<'a>,
    files: Option<Vec<String>>,
}

fn extension(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The `fp16` of `model.fp16.safetensors`, in any of the places where savers put it.
fn variant_of(file: &str) -> Option<&str> {
    static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
        let stems = "model|pytorch_model|diffusion_pytorch_model|adapter_model";
        Regex::new(&format!(
            r"^(?:{stems})(?:-\d+-of-\d+)?\.(\w+)(?:-\d+-of-\d+)?\.(?:safetensors|bin)$"
        ))
        .expect("a valid regex")
    });
    Some(VARIANT.captures(file)?.get(1)?.as_str())
}

impl<'a> Listing<'a> {
    pub fn of(dir: Dir<'a>) -> Result<Self> {
        let mut files = dir.folder.list(dir.prefix)?;
        if let Some(files) = &mut files {
            // Among the hidden files are the `._model.safetensors` that macOS leaves on other disks.
            files.retain(|file| !file.starts_with('.'));
            files.sort();
        }
        Ok(Self { dir, files })
    }

    /// Those of `names` that exist.
    pub fn existing(&self, names: Vec<String>) -> Result<Vec<String>> {
        let exists = |name: &String| match &self.files {
            Some(files) => Ok(files.binary_search(name).is_ok()),
            None => Ok(self.dir.open(name)?.is_some()),
        };
        let found = workers::map(self.dir.folder.concurrency(), &names, exists)?;
        Ok(names
            .into_iter()
            .zip(found)
            .filter_map(|(name, found)| found.then_some(name))
            .collect())
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(!self.existing(vec![name.to_owned()])?.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.files.as_ref().is_some_and(Vec::is_empty)
    }

    fn matching(&self, keep: impl Fn(&str) -> bool) -> Vec<String> {
        self.files
            .iter()
            .flatten()
            .filter(|file| keep(file))
            .cloned()
            .collect()
    }

    /// The files that may hold weights and are not in `used`.
    pub fn passed_over(&self, used: &[String]) -> Vec<String> {
        let used: foldhash::HashSet<&str> = used.iter().map(String::as_str).collect();
        self.matching(|file| {
            (READABLE.contains(&extension(file)) || FOREIGN.contains(&extension(file)))
                && !used.contains(file)
        })
    }

    pub fn layout(&self, variant: Option<&str>) -> Result<Option<Layout>> {
        let tag = variant.map_or(String::new(), |variant| format!(".{variant}"));
        for (format, stems) in USUAL {
            let index_names = |stem: &str| {
                [
                    format!("{stem}.{format}.index{tag}.json"),
                    format!("{stem}.{format}{tag}.index.json"),
                ]
            };
            let mut names: Vec<_> = stems.into_iter().flat_map(index_names).collect();
            names.dedup();
            let mut indexes = self.existing(names)?;
            let singles =
                self.existing(stems.map(|stem| format!("{stem}{tag}.{format}")).into())?;
            if indexes.is_empty() && singles.is_empty() {
                indexes = self
                    .matching(|file| index_names("").iter().any(|ending| file.ends_with(ending)));
            }
            if let Some(layout) = self.usual(indexes, singles)? {
                return Ok(Some(layout));
            }
        }
        let wanted = |file: &str| match variant {
            Some(_) => variant_of(file) == variant || file.contains(&format!("{tag}.")),
            None => variant_of(file).is_none(),
        };
        let is_state = |file: &str| TRAINER_STATE.iter().any(|state| file.starts_with(state));
        let files = self
            .matching(|file| extension(file) == "safetensors" && wanted(file) && !is_state(file));
        if !files.is_empty() {
            return Ok(Some(Layout::Files(with_missing_shards(files))));
        }
        let files = self.matching(|file| {
            READABLE.contains(&extension(file)) && wanted(file) && !is_state(file)
        });
        let Some(first) = files.first() else {
            return Ok(None);
        };
        let set = numbered_set(first).unwrap_or_else(|| vec![first.clone()]);
        if files.iter().any(|file| set.binary_search(file).is_err()) {
            return Err(self.ambiguous(&files));
        }
        Ok(Some(Layout::Files(set)))
    }

    fn usual(&self, indexes: Vec<String>, mut singles: Vec<String>) -> Result<Option<Layout>> {
        let index = indexes
            .first()
            .map(|name| Index::parse(self.dir.require(name, "the folder lists it")?))
            .transpose()?;
        singles.retain(|file| {
            index
                .as_ref()
                .is_none_or(|index| !index.files.contains(file))
        });
        if indexes.len() + singles.len() > 1 {
            return Err(self.ambiguous(&[singles, indexes].concat()));
        }
        Ok(index
            .map(Layout::Indexed)
            .or((!singles.is_empty()).then_some(Layout::Files(singles))))
    }

    fn ambiguous(&self, candidates: &[String]) -> Error {
        let cause = format!(
            "the folder holds more than one checkpoint: {}",
            some_of(candidates, 6)
        );
        Error::new(
            ErrorKind::Ambiguous,
            cause,
            "name the file that you mean, or remove the stale one",
        )
        .in_file(self.dir.label(""))
    }

    /// Why [`Self::layout`] found nothing.
    pub fn nothing_found(&self, variant: Option<&str>) -> Error {
        let others = self.passed_over(&[]);
        let mut cause = match variant {
            Some(variant) => format!("no weights of variant \"{variant}\" in this folder"),
            None => "no checkpoint in this folder".to_owned(),
        };
        if !others.is_empty() {
            cause += &format!(", which has {}", some_of(&others, 6));
        }
        let advice = match others.iter().find_map(|file| variant_of(file)) {
            Some(variant) => format!("pass --variant {variant}, or name a file"),
            None => "name the weights file, or the folder that holds it".to_owned(),
        };
        Error::new(ErrorKind::NotFound, cause, advice).in_file(self.dir.label(""))
    }
}

/// Adds the shards that numbered names promise, so that a missing one is noticed.
fn with_missing_shards(files: Vec<String>) -> Vec<String> {
    // Some savers count from 0, and their names do not say whether the last number is used.
    if files.iter().any(|file| file.contains("-00000-of-")) {
        return files;
    }
    let mut all = std::collections::BTreeSet::new();
    for file in files {
        if !all.contains(&file) {
            all.extend(numbered_set(&file).unwrap_or_else(|| vec![file]));
        }
    }
    all.into_iter().collect()
}
