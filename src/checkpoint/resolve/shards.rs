//! A checkpoint in one or more files that no index ties together.

use foldhash::HashMap;

use super::dir::Dir;
use super::numbering;
use crate::checkpoint::Contents;
use crate::checkpoint::format::read_as_gguf_parts;
use crate::error::{Error, ErrorKind, Result};

/// Reads `files` as one checkpoint. No name may be in two of them, and their numbers have no gap.
pub(super) fn read(dir: Dir, files: &[String]) -> Result<Contents> {
    if let Some(gap) = numbering::first_gap(files) {
        return Err(dir.missing(&gap, "the numbers of the other shards promise it"));
    }
    let mut shards = dir.read_files(files, "it is part of the checkpoint")?;
    if files.len() > 1 {
        check_disjoint(files, &shards).map_err(|error| error.in_file(dir.label("")))?;
    }
    read_as_gguf_parts(files, &mut shards);
    let mut whole = Contents::default();
    for shard in shards {
        whole.absorb(shard, "");
    }
    Ok(whole)
}

fn check_disjoint(files: &[String], shards: &[Contents]) -> Result<()> {
    let mut file_of = HashMap::default();
    for (file, shard) in files.iter().zip(shards) {
        for tensor in &shard.tensors {
            if let Some(other) = file_of.insert(tensor.name(), file) {
                let error = Error::new(
                    ErrorKind::Ambiguous,
                    format!("both {other} and {file} hold it, and no index says which counts"),
                    "name the file that you mean",
                );
                return Err(error.of_tensor(tensor.name()));
            }
        }
    }
    Ok(())
}
