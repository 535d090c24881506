//! Finds the files in and below a folder, within limits, and says where it did not look.

use std::collections::VecDeque;

use super::dir::Dir;
use super::file_names;
use crate::error::Result;
use crate::names::natural;
use crate::text::some_of;

/// A model may be saved above a data set, or beside a link to one. The search takes the nearest
/// folders first, and stops after this many folders or names: about a second on a local disk.
const MAX_FOLDERS: usize = 10_000;
const MAX_NAMES: usize = 200_000;

/// How many of the folders that were not searched a message names before it counts the rest.
const MAX_FOLDERS_NAMED: usize = 8;

/// Which files are looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Those that are named as weights, and are neither hidden nor in a hidden folder.
    WeightFiles,
    /// All but the records that git and the Hub's client keep of a copy.
    Everything,
}

/// Its paths start from the root, and a folder's path is empty or ends in `/`.
pub(super) struct Search {
    scope: Scope,
    pending: VecDeque<String>,
    names_seen: usize,
    /// The nearest first.
    pub files: Vec<String>,
    /// The records that [`Scope::Everything`] leaves out.
    pub records: Vec<String>,
    /// The label of each folder that was left out, with the reason.
    unsearched: Vec<String>,
}

impl Search {
    pub fn run(root: Dir, scope: Scope) -> Self {
        let mut search = Self {
            scope,
            pending: VecDeque::from([String::new()]),
            names_seen: 0,
            files: Vec::new(),
            records: Vec::new(),
            unsearched: Vec::new(),
        };
        let mut folders_seen = 0;
        while let Some(path) = search.pending.pop_front() {
            if folders_seen >= MAX_FOLDERS || search.names_seen >= MAX_NAMES {
                search.leave_out(root, &path, "the tree is too large");
                continue;
            }
            folders_seen += 1;
            // Whether a folder that is closed to us stops the comparison is for the caller to say.
            if let Err(error) = search.visit(root, &path) {
                search.leave_out(root, &path, error.cause());
            }
        }
        search
    }

    /// The folders that were not searched, each with its reason. `None` if the search is complete.
    pub fn gaps(&self) -> Option<String> {
        if self.unsearched.is_empty() {
            return None;
        }
        Some(some_of(&self.unsearched, MAX_FOLDERS_NAMED))
    }

    fn visit(&mut self, root: Dir, path: &str) -> Result<()> {
        let prefix = root.path_of(path);
        match root.folder.list(&prefix)? {
            Some(names) => {
                for name in self.admit(path, names) {
                    if self.scope == Scope::Everything || file_names::may_hold_weights(&name) {
                        self.files.push(format!("{path}{name}"));
                    }
                }
            }
            None => self.leave_out(root, path, "it cannot be listed"),
        }

        for name in self.admit(path, root.folder.subfolders(&prefix)?) {
            let subfolder = format!("{path}{name}/");
            if name.contains(char::REPLACEMENT_CHARACTER) {
                self.leave_out(root, &subfolder, "its name is not UTF-8");
            } else {
                self.pending.push_back(subfolder);
            }
        }
        Ok(())
    }

    /// Those of the names in the folder `path` that the scope does not rule out, in natural order.
    fn admit(&mut self, path: &str, mut names: Vec<String>) -> Vec<String> {
        names.sort_by(|a, b| natural(a, b));
        let mut admitted = Vec::new();
        for name in names {
            match self.scope {
                Scope::WeightFiles if file_names::is_hidden(&name) => {}
                Scope::Everything if file_names::is_record_of_copy(path, &name) => {
                    self.records.push(format!("{path}{name}"));
                }
                _ => admitted.push(name),
            }
        }
        self.names_seen += admitted.len();
        admitted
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
        let root = Dir {
            folder: &EndlessTree,
            prefix: "",
        };

        let search = Search::run(root, Scope::WeightFiles);

        assert_eq!(search.files[..2], ["w.pt", "open/w.pt"]);
        assert_eq!(search.unsearched[0], "closed/ (permission denied)");
        assert!(search.unsearched[1].ends_with("(the tree is too large)"));
    }
}
