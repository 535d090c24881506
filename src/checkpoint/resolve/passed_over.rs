//! Names the weight files, in or below a folder, that were not read.
//!
//! What was read is told by the stores that were opened, so no rule for picking files has to say
//! which ones it leaves out.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::dir::Dir;
use super::file_names;
use super::listing::Listing;
use crate::checkpoint::Contents;
use crate::error::Result;
use crate::names::natural;
use crate::text::some_of;

/// A model may be saved above a data set, or beside a link to one. The search takes the nearest
/// folders first, and stops after this many folders or names: about a second on a local disk.
const MAX_FOLDERS: usize = 10_000;
const MAX_NAMES: usize = 200_000;

/// How many folders the note on those not searched names before it counts the rest.
const MAX_FOLDERS_NAMED: usize = 8;

/// Adds a note that names every such file, and one on the folders that could not be searched.
pub(super) fn note(root: Dir, contents: &mut Contents) {
    let Search {
        mut weight_files,
        unsearched,
        ..
    } = Search::run(root);
    let read: HashSet<&str> = contents.stores.iter().map(|store| store.name()).collect();
    weight_files.retain(|file| !read.contains(root.label(file).as_str()));

    if !weight_files.is_empty() {
        let folder = root.label("");
        let files = weight_files.join(", ");
        let note = format!("passed over in {folder}: {files}");
        contents.notes.push(note);
    }
    if !unsearched.is_empty() {
        let folders = some_of(&unsearched, MAX_FOLDERS_NAMED);
        let note = format!("not searched for other weight files: {folders}");
        contents.notes.push(note);
    }
}

/// Its paths start from the root, and a folder's path is empty or ends in `/`.
#[derive(Default)]
struct Search {
    pending: VecDeque<String>,
    names_seen: usize,
    weight_files: Vec<String>,
    /// The label of each folder that was left out, with the reason.
    unsearched: Vec<String>,
}

impl Search {
    fn run(root: Dir) -> Self {
        let mut search = Self::default();
        search.pending.push_back(String::new());
        let mut folders_seen = 0;
        while let Some(path) = search.pending.pop_front() {
            if folders_seen >= MAX_FOLDERS || search.names_seen >= MAX_NAMES {
                search.leave_out(root, &path, "the tree is too large");
                continue;
            }
            folders_seen += 1;
            // No loader looks here, so a folder that is closed to us does not stop the comparison.
            if let Err(error) = search.visit(root, &path) {
                search.leave_out(root, &path, error.cause());
            }
        }
        search
    }

    fn visit(&mut self, root: Dir, path: &str) -> Result<()> {
        let prefix = root.path_of(path);
        let listing = Listing::of(root.at(&prefix))?;
        match listing.len() {
            Some(len) => self.names_seen += len,
            None => self.leave_out(root, path, "it cannot be listed"),
        }
        let mut files = listing.matching(file_names::may_hold_weights);
        files.sort_by(|a, b| natural(a, b));
        for file in files {
            self.weight_files.push(format!("{path}{file}"));
        }

        let mut subfolders = root.folder.subfolders(&prefix)?;
        subfolders.retain(|name| !file_names::is_hidden(name));
        subfolders.sort_by(|a, b| natural(a, b));
        self.names_seen += subfolders.len();
        for name in subfolders {
            let subfolder = format!("{path}{name}/");
            if name.contains(char::REPLACEMENT_CHARACTER) {
                self.leave_out(root, &subfolder, "its name is not UTF-8");
            } else {
                self.pending.push_back(subfolder);
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, root: Dir, path: &str, reason: &str) {
        let folder = root.label(path);
        self.unsearched.push(format!("{folder} ({reason})"));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::error::Error;
    use crate::store::{Folder, Store};

    /// Every folder has a weights file and two subfolders, but `closed/` cannot be read.
    struct EndlessTree;

    impl Folder for EndlessTree {
        fn label(&self, file: &str) -> String {
            file.to_owned()
        }

        fn open(&self, _file: &str) -> Result<Option<Arc<dyn Store>>> {
            Ok(None)
        }

        fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
            if prefix == "closed/" {
                return Err(Error::invalid("permission denied"));
            }
            Ok(Some(vec!["w.pt".to_owned()]))
        }

        fn subfolders(&self, _prefix: &str) -> Result<Vec<String>> {
            Ok(vec!["closed".to_owned(), "open".to_owned()])
        }
    }

    #[test]
    fn the_search_ends_and_says_what_it_left_out() {
        let search = Search::run(Dir {
            folder: &EndlessTree,
            prefix: "",
        });

        assert_eq!(search.weight_files[..2], ["w.pt", "open/w.pt"]);
        assert_eq!(search.unsearched[0], "closed/ (permission denied)");
        assert!(search.unsearched[1].ends_with("(the tree is too large)"));
    }
}
