//! A checkpoint that is spread over several files, with or without an index.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};
use regex::Regex;
use serde::Deserialize;

use crate::checkpoint::Contents;
use crate::checkpoint::format::{read_file, sniff};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Folder, Store};
use crate::text::json::Entries;
use crate::text::some_of;
use crate::workers;

/// One folder within a [`Folder`].
#[derive(Clone, Copy)]
pub(crate) struct Dir<'a> {
    pub folder: &'a dyn Folder,
    pub prefix: &'a str,
}

impl Dir<'_> {
    pub fn label(self, file: &str) -> String {
        self.folder.label(&format!("{}{file}", self.prefix))
    }

    pub fn open(self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        self.folder.open(&format!("{}{file}", self.prefix))
    }

    pub fn require(self, file: &str, why: &str) -> Result<Arc<dyn Store>> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("missing, though {why}"),
                "the download or copy is incomplete; fetch this file",
            )
        };
        self.open(file)?
            .ok_or_else(|| missing().in_file(self.label(file)))
    }

    fn read_all(self, files: &[String], why: &str) -> Result<Vec<Contents>> {
        workers::map(self.folder.concurrency(), files, |file| {
            read_file(&self.require(file, why)?)
        })
    }
}

/// A path from an index or a config, if it stays inside its folder.
pub(super) fn inside(path: &str) -> Option<String> {
    let parts: Vec<_> = path
        .split(['/', '\\'])
        .filter(|&part| part != ".")
        .collect();
    let escapes = parts.is_empty()
        || parts
            .iter()
            .any(|part| matches!(*part, "" | "..") || part.contains([':', '\0']));
    (!escapes).then(|| parts.join("/"))
}

/// A `weight_map`: which file holds which tensor.
pub(super) struct Index {
    store: Arc<dyn Store>,
    homes: Vec<(String, String)>,
    pub files: Vec<String>,
}

impl Index {
    pub fn parse(store: Arc<dyn Store>) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            weight_map: Option<Entries<String>>,
        }
        let fault = |error: Error| error.in_file(store.name());
        sniff::format(store.as_ref())?;
        let file: File =
            serde_json::from_str(&store.text()?).map_err(|error| match error.is_eof() {
                true => fault(Error::cut_short(format!(
                    "truncated: the index ends early, after {} bytes",
                    store.len()
                ))),
                false => fault(Error::invalid(format!("bad index: {error}"))),
            })?;
        let advice = "give the model's folder, its weights file or its .index.json";
        let no_map = || {
            Error::new(
                ErrorKind::NotACheckpoint,
                "this is JSON without a \"weight_map\", so no shard index",
                advice,
            )
        };
        let mut homes = file.weight_map.ok_or_else(|| fault(no_map()))?.0;
        for (tensor, file) in &mut homes {
            let outside = || {
                fault(
                    Error::invalid(format!(
                        "the index puts it in \"{file}\", outside its folder"
                    ))
                    .of_tensor(tensor),
                )
            };
            *file = inside(file).ok_or_else(outside)?;
        }
        let files = homes
            .iter()
            .map(|(_, file)| file)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect();
        Ok(Self {
            store,
            homes,
            files,
        })
    }

    pub fn read(self, dir: Dir) -> Result<Contents> {
        let index = self.store.name();
        let homes: HashMap<&str, &str> = self
            .homes
            .iter()
            .map(|(tensor, file)| (&**tensor, &**file))
            .collect();
        let (mut whole, mut copies, mut unlisted) = (Contents::default(), Vec::new(), Vec::new());
        let mut found = HashSet::default();
        for (file, mut shard) in self
            .files
            .iter()
            .zip(dir.read_all(&self.files, &format!("{index} names it"))?)
        {
            shard.tensors.retain(|tensor| {
                let home = homes.get(tensor.name());
                let keep = home.is_none_or(|home| home == file)
                    && found.insert(tensor.descriptor.shared_name());
                if !keep || home.is_none() {
                    if keep { &mut unlisted } else { &mut copies }
                        .push(format!("\"{}\" in {file}", tensor.name()));
                }
                keep
            });
            whole.absorb(shard, "");
        }
        if let Some((tensor, file)) = self
            .homes
            .iter()
            .find(|(tensor, _)| !found.contains(&**tensor))
        {
            let cause = format!("the index puts it in {file}, which does not hold it");
            return Err(Error::new(
                ErrorKind::Invalid,
                cause,
                "the index and the shards come from different saves; save or download them again",
            )
            .of_tensor(tensor)
            .in_file(index));
        }
        for (tensors, fault) in [
            (
                copies,
                "a name is in two shards, and the index's copy was compared, not",
            ),
            (unlisted, "the index does not list"),
        ] {
            if !tensors.is_empty() {
                whole
                    .malformed
                    .push(format!("{index}: {fault} {}", some_of(&tensors, 3)));
            }
        }
        whole.stores.push(self.store.clone());
        Ok(whole)
    }
}

/// All the files of the set that a name such as `model-00002-of-00004.gguf` belongs to.
pub(super) fn numbered_set(file: &str) -> Option<Vec<String>> {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.*-)([0-9]{1,6})(-of-0*([0-9]{1,5})\..*)$").expect("a valid regex")
    });
    let (_, [stem, own, rest, count]) = NUMBERED.captures(file)?.extract();
    let count: usize = count.parse().ok()?;
    (1..=count).contains(&own.parse().ok()?).then(|| {
        (1..=count)
            .map(|n| format!("{stem}{n:0width$}{rest}", width = own.len()))
            .collect()
    })
}

/// Files that no index ties together.
pub(super) fn read_set(dir: Dir, files: &[String]) -> Result<Contents> {
    let mut whole = Contents::default();
    let mut homes = HashMap::default();
    for (file, shard) in files
        .iter()
        .zip(dir.read_all(files, "it is part of the checkpoint")?)
    {
        for tensor in shard.tensors.iter().filter(|_| files.len() > 1) {
            if let Some(other) = homes.insert(tensor.descriptor.shared_name(), file) {
                let cause =
                    format!("both {other} and {file} hold it, and no index says which counts");
                return Err(
                    Error::new(ErrorKind::Ambiguous, cause, "name the file that you mean")
                        .of_tensor(tensor.name())
                        .in_file(dir.label("")),
                );
            }
        }
        whole.absorb(shard, "");
    }
    Ok(whole)
}
