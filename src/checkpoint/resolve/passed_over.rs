//! Names the weight files, in or below a folder, that were not read.
//!
//! What was read is told by the stores that were opened, so no rule for picking files has to say
//! which ones it leaves out.

use foldhash::HashSet;

use super::dir::Dir;
use super::search::{Scope, Search};
use crate::checkpoint::Contents;

/// A note that names every such file, and one on the folders that could not be searched. No loader
/// looks in those, so they do not stop the comparison.
pub(super) fn notes(root: Dir, contents: &Contents) -> Vec<String> {
    let mut search = Search::run(root, Scope::WeightFiles);
    let read: HashSet<&str> = contents.stores.iter().map(|store| store.name()).collect();
    let is_read = |file: &String| read.contains(root.label(file).as_str());
    search.files.retain(|file| !is_read(file));

    let mut notes = Vec::new();
    if !search.files.is_empty() {
        let folder = root.label("");
        let files = search.files.join(", ");
        notes.push(format!("passed over in {folder}: {files}"));
    }
    if let Some(folders) = search.gaps() {
        notes.push(format!("not searched for other weight files: {folders}"));
    }
    notes
}
