//! A GGUF model that is split over several files.
//!
//! llama.cpp is given the first part. It takes the metadata and the number of parts from that one
//! alone, derives the names of the others, and checks the number that each states.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::header::{ALIGNMENT_KEY, SPLIT_COUNT_KEY, SPLIT_NUMBER_KEY, SPLIT_TENSORS_KEY};
use crate::checkpoint::MetadataTypes;
use crate::checkpoint::contents::{Contents, Split};
use crate::error::{Error, ErrorKind, Result};

impl Split {
    /// Removes the `split.*` keys. How tensors are spread over files is no difference, so these keys
    /// are not metadata.
    pub(super) fn take_from(metadata: &mut BTreeMap<String, String>) -> Self {
        let mut take_number = |key: &str| metadata.remove(key)?.parse().ok();
        Self {
            index: take_number(SPLIT_NUMBER_KEY),
            files: take_number(SPLIT_COUNT_KEY).unwrap_or(1),
            tensors: take_number(SPLIT_TENSORS_KEY),
        }
    }
}

/// What a name such as `model-00002-of-00003.gguf` says.
#[derive(Clone, Copy)]
struct PartName {
    /// Counted from 0, as in `split.no`.
    index: u64,
    files: u64,
}

impl PartName {
    fn parse(file: &str) -> Option<Self> {
        static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"-([0-9]{5})-of-([0-9]{5})\.gguf$").expect("a valid regex")
        });
        let (_, [number, files]) = NUMBERED.captures(file)?.extract();
        Some(Self {
            index: number.parse::<u64>().ok()?.checked_sub(1)?,
            files: files.parse().ok()?,
        })
    }
}

/// Takes the GGUF files among `shards` as llama.cpp does. What it would reject is malformed, and
/// only the first part keeps its metadata. `files` has their names, in the order of their numbers.
pub(crate) fn read_as_gguf_parts(files: &[String], shards: &mut [Contents]) {
    let mut first_metadata = BTreeMap::new();
    for (file, shard) in files.iter().zip(shards) {
        let Some(split) = shard.gguf else {
            continue;
        };
        let name = PartName::parse(file);
        let mut faults = Vec::from_iter(numbering_fault(name, split));
        match name {
            Some(PartName { index: 0, .. }) => first_metadata.clone_from(&shard.metadata),
            Some(_) => {
                faults.extend(unread_key(&shard.metadata, &first_metadata));
                shard.metadata.clear();
                shard.metadata_types = MetadataTypes::default();
            }
            None => {}
        }
        let label = shard.stores.first().map_or(&**file, |store| store.name());
        for fault in faults {
            shard.malformed.push(format!("{label}: {fault}"));
        }
    }
}

/// Where a file's `split.*` keys and its name disagree.
fn numbering_fault(name: Option<PartName>, split: Split) -> Option<String> {
    let Some(name) = name else {
        let fault = "a part that is not named NAME-00001-of-0000N.gguf, which llama.cpp requires";
        return (split.files > 1).then(|| fault.to_owned());
    };
    let is_first = name.index == 0;
    // A file that was merged from parts has a count of 0.
    if is_first && split.files.max(1) != name.files {
        return Some(format!(
            "its name says {} parts, and {SPLIT_COUNT_KEY} says {}",
            name.files, split.files
        ));
    }
    if name.files == 1 {
        return None;
    }
    if split.index != Some(name.index) {
        return Some(format!(
            "{SPLIT_NUMBER_KEY} is not {}, as llama.cpp requires of a part with this name",
            name.index
        ));
    }
    if is_first && split.tensors.is_none() {
        return Some(format!(
            "it has no {SPLIT_TENSORS_KEY}, which llama.cpp requires"
        ));
    }
    None
}

/// Names a key of a later part that the first one lacks. Each file has an alignment of its own.
fn unread_key(
    later: &BTreeMap<String, String>,
    first: &BTreeMap<String, String>,
) -> Option<String> {
    let mut keys = later.keys();
    let key = keys.find(|&key| key != ALIGNMENT_KEY && !first.contains_key(key))?;
    Some(format!(
        "\"{key}\" is not in the first part, the only one whose metadata llama.cpp reads"
    ))
}

/// Fails if `contents` is GGUF and lacks some of its split files.
pub(crate) fn check_gguf_parts(contents: &Contents, label: &str) -> Result<()> {
    let Some(Split { files, tensors, .. }) = contents.gguf else {
        return Ok(());
    };
    if files <= 1 {
        return Ok(());
    }
    let found = contents.tensors.len() as u64;
    let cause = if contents.stores.len() == 1 {
        format!("this GGUF is split over {files} files, and only one was found")
    } else if let Some(expected) = tensors
        && expected != found
    {
        format!(
            "this GGUF is split over {files} files with {expected} tensors, and {found} were found"
        )
    } else {
        return Ok(());
    };
    let advice = "keep all the parts in one folder, named NAME-00001-of-0000N.gguf";
    Err(Error::new(ErrorKind::NotFound, cause, advice).in_file(label))
}
