//! The files of a save's ranks, all of which have to be there, and no others.

use std::sync::Arc;

use crate::checkpoint::format::blame;
use crate::checkpoint::resolve::dir::Dir;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::workers;

/// Opens files that have to exist, and reads each. `why` is as for [`Dir::require`].
pub(super) fn read_each<T: Send>(
    dir: Dir,
    files: &[String],
    why: &str,
    read: impl Fn(&Arc<dyn Store>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    workers::map(dir.folder.concurrency(), files, |file| {
        let store = dir.require(file, why)?;
        blame(store.as_ref(), read(&store))
    })
}

/// More than any run has. It bounds the names that one number can ask for.
const MAX_RANKS: u64 = 100_000;

/// The name of each rank's file, in order.
pub(super) fn file_names(ranks: u64, name: impl Fn(u64) -> String) -> Result<Vec<String>> {
    if ranks > MAX_RANKS {
        let cause = format!("{ranks} ranks are past the limit of {MAX_RANKS}");
        return Err(Error::limit(cause));
    }
    Ok((0..ranks).map(name).collect())
}

/// The error for a file that is of another save than those beside it.
pub(super) fn stale(dir: Dir, file: &str, cause: &str) -> Error {
    let error = Error::new(
        ErrorKind::Ambiguous,
        format!("the folder holds files of two saves: {cause}"),
        "remove those of the stale one",
    );
    error.in_file(dir.label(file))
}
