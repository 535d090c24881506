//! Opens the two versions of a file, as near as possible to how their folders would be read.
//!
//! Git copies a committed file out by itself, and does not say which commit it is from. So the only
//! config at hand is the working tree's, and the other shards are out of reach.

use std::ffi::OsStr;
use std::path::Path;

use regex::Regex;
use stdiff::{Checkpoint, Dtype, Error, ErrorKind, OpenOptions, Result};

use crate::cli::inputs::{folder_of, has_config_beside};

/// The file that git passes for a side that does not exist.
const NO_FILE: &str = "/dev/null";

/// The extensions of the files that say themselves how they are quantized.
const SELF_DESCRIBED: [&str; 2] = ["gguf", "onnx"];

/// How llama.cpp names a part of a split GGUF.
const GGUF_PART: &str = r"-[0-9]{5}-of-(?<parts>[0-9]{5})\.gguf$";

/// How transformers and diffusers name a shard.
const SHARD: &str = r"-[0-9]+-of-0*(?:[2-9]|[1-9][0-9]+)\.";

const BY_TREE_CONFIG: &str = "quantized weights are decoded by the working tree's config, \
    since git hands over no folder; if that changed too, their figures are wrong";
const AS_STORED: &str = "the working tree's config does not fit both versions, so their tensors \
    are taken as stored; run stdiff on two checkouts";
const ONE_SHARD: &str = "this is one shard: a tensor that moved to another shows as removed or \
    added, and a weight whose parts lie in two is not decoded";

/// One version of a file.
pub struct Side<'a> {
    /// Its path in the repository.
    pub path: &'a OsStr,
    /// Where its content can be read, which as a rule is a temporary file.
    pub file: &'a OsStr,
    /// `a` or `b`, as git's own diffs call the sides.
    pub prefix: &'static str,
}

/// What a side's file turns out to be.
pub enum Opened {
    Absent,
    /// It cannot be read without other files, and git hands over one at a time.
    Part,
    Whole(Checkpoint),
}

pub struct Versions {
    pub before: Opened,
    pub after: Opened,
    /// Why comparing them may not give what comparing their folders would.
    pub notes: Vec<&'static str>,
}

impl Versions {
    pub fn open(before: &Side, after: &Side, options: OpenOptions) -> Result<Self> {
        let path = Path::new(after.path);
        let lacks_config = !before.has_own_config() || !after.has_own_config();
        let needs_config = !SELF_DESCRIBED
            .iter()
            .any(|&extension| path.extension() == Some(OsStr::new(extension)));
        let mut versions = if lacks_config && has_config_beside(path) && needs_config {
            Self::by_tree_config(before, after, options)?
        } else {
            Self::open_both(before, after, &options)?
        };
        let shard = Regex::new(SHARD).expect("a valid regex");
        if shard.is_match(&path.to_string_lossy()) {
            versions.notes.push(ONE_SHARD);
        }
        Ok(versions)
    }

    fn by_tree_config(before: &Side, after: &Side, mut options: OpenOptions) -> Result<Self> {
        options.config_folder = Some(folder_of(Path::new(after.path)).to_owned());
        if let Ok(mut versions) = Self::open_both(before, after, &options) {
            if versions.before.is_quantized() || versions.after.is_quantized() {
                versions.notes.push(BY_TREE_CONFIG);
            }
            return Ok(versions);
        }
        // If the fault is the file's own, this gives the same error again.
        options.raw = true;
        let mut versions = Self::open_both(before, after, &options)?;
        versions.notes.push(AS_STORED);
        Ok(versions)
    }

    fn open_both(before: &Side, after: &Side, options: &OpenOptions) -> Result<Self> {
        Ok(Self {
            before: before.open(options)?,
            after: after.open(options)?,
            notes: Vec::new(),
        })
    }
}

impl Opened {
    fn is_quantized(&self) -> bool {
        let Self::Whole(checkpoint) = self else {
            return false;
        };
        let mut tensors = checkpoint.catalog().tensors().iter();
        tensors.any(|tensor| matches!(tensor.dtype(), Dtype::Encoded(_)))
    }
}

impl Side<'_> {
    /// Opens it under its name in the repository.
    fn open(&self, options: &OpenOptions) -> Result<Opened> {
        if self.is_absent() {
            return Ok(Opened::Absent);
        }
        if is_gguf_part(self.path) {
            return Ok(Opened::Part);
        }
        let label = format!("{}/{}", self.prefix, self.path.display());
        let mut options = options.clone();
        options.label = Some(label.clone());
        if self.has_own_config() {
            options.config_folder = None;
        }
        match Checkpoint::open_with(self.file, &options) {
            Ok(checkpoint) => Ok(Opened::Whole(checkpoint)),
            Err(error) if self.lacks_other_files(&error) => Ok(Opened::Part),
            Err(error) if error.kind() == ErrorKind::LfsPointer => {
                Err(lfs_pointer().in_file(label))
            }
            Err(error) => Err(error),
        }
    }

    fn has_own_config(&self) -> bool {
        has_config_beside(Path::new(self.file))
    }

    /// Whether opening it failed for want of a file other than itself, such as an index's shards or
    /// an ONNX model's data.
    fn lacks_other_files(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::NotFound && Path::new(self.file).is_file()
    }

    fn is_absent(&self) -> bool {
        if self.file == NO_FILE {
            return true;
        }
        // An empty file is a placeholder, as after `git add --intent-to-add`.
        let metadata = Path::new(self.file).metadata();
        metadata.is_ok_and(|metadata| metadata.len() == 0)
    }
}

/// The library's advice is for a file in the working tree. Git may want one from any commit.
fn lfs_pointer() -> Error {
    Error::new(
        ErrorKind::LfsPointer,
        "git gave a Git LFS pointer, not the object that it stands for",
        "run `git lfs install`, then `git lfs fetch --all` and `git lfs checkout`; \
         unset GIT_LFS_SKIP_SMUDGE if it is set",
    )
}

/// In the working tree such a file would stand for all the parts, and in a commit for itself.
fn is_gguf_part(path: &OsStr) -> bool {
    let pattern = Regex::new(GGUF_PART).expect("a valid regex");
    let path = path.to_string_lossy();
    let name = pattern.captures(&path);
    name.is_some_and(|name| &name["parts"] != "00001")
}
