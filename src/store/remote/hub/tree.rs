//! The paths of all the files in one commit.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Tree {
    /// None can lead out of a folder, so it is safe to build paths in the local cache from them.
    paths: BTreeSet<String>,
}

impl Tree {
    pub fn insert(&mut self, path: String) -> Result<()> {
        let could_escape = |part| matches!(part, "" | "." | "..");
        if path.split(['/', '\\']).any(could_escape) {
            let cause = format!("the listing names \"{path}\", which is outside the repository");
            return Err(Error::remote(cause, "check HF_ENDPOINT"));
        }
        self.paths.insert(path);
        Ok(())
    }

    pub fn contains(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// The names of the files directly under `prefix`.
    pub fn files(&self, prefix: &str) -> Vec<String> {
        let names = self.below(prefix).filter(|rest| !rest.contains('/'));
        names.map(String::from).collect()
    }

    /// The names of the folders directly under `prefix`.
    pub fn subfolders(&self, prefix: &str) -> Vec<String> {
        let mut names = BTreeSet::new();
        for rest in self.below(prefix) {
            if let Some((name, _)) = rest.split_once('/') {
                names.insert(name);
            }
        }
        names.into_iter().map(String::from).collect()
    }

    /// What follows `prefix` in each path that starts with it.
    fn below(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let from_prefix = (Bound::Included(prefix), Bound::Unbounded);
        let paths = self.paths.range::<str, _>(from_prefix);
        paths.map_while(move |path| path.strip_prefix(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_directly_under_a_prefix_is_named() {
        let mut tree = Tree::default();
        for path in ["top", "a/one", "a/b/two", "a/b/c/three", "a-b/four"] {
            tree.insert(path.to_owned()).unwrap();
        }

        assert_eq!(tree.files(""), ["top"]);
        assert_eq!(tree.files("a/"), ["one"]);
        assert_eq!(tree.subfolders(""), ["a", "a-b"]);
        assert_eq!(tree.subfolders("a/"), ["b"]);
        assert!(tree.subfolders("none/").is_empty());
    }
}
