//! A report's file until it is whole. However the process ends, no draft is left behind.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use stdiff::Result;
use tempfile::NamedTempFile;

use super::inputs::folder_of;

/// No signal has this number.
const NO_SIGNAL: usize = 0;

/// The path of every draft that was made. One that became a report is no longer at its path.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A temporary file beside `path`, which is removed unless it is persisted.
pub fn create_beside(path: &Path) -> io::Result<NamedTempFile> {
    // A file that `tempfile` itself creates would be readable by its owner alone.
    let draft = tempfile::Builder::new()
        .prefix(".stdiff-")
        .make_in(folder_of(path), |draft| File::create_new(draft))?;
    if let Ok(mut drafts) = DRAFTS.lock() {
        drafts.push(draft.path().to_owned());
    }
    Ok(draft)
}

/// For an exit that runs no destructors.
pub fn remove_all() {
    // A thread that panics with the lock in hand must not wait for it.
    if let Ok(drafts) = DRAFTS.try_lock() {
        for draft in drafts.iter() {
            let _ = fs::remove_file(draft);
        }
    }
}

/// Runs `work`, which makes drafts. Ctrl-C and `kill` take effect once it has returned.
///
/// Call it once: its handlers stay, and from then on end the process as the default ones do.
pub fn uninterrupted<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let received = Arc::new(AtomicUsize::new(NO_SIGNAL));
    let is_done = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, received.clone(), signal as usize)?;
        flag::register_conditional_default(signal, is_done.clone())?;
    }
    let outcome = work();
    is_done.store(true, SeqCst);

    let signal = received.load(SeqCst);
    if signal != NO_SIGNAL {
        low_level::emulate_default_handler(signal as i32)?;
    }
    outcome
}

#[cfg(all(test, unix))]
mod tests {
    use std::env;
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    /// Set for the process that is to be interrupted: the path of the report that it is writing.
    const REPORT_VARIABLE: &str = "STDIFF_TEST_REPORT";

    /// The signal ends the process, so the test runs itself again as a child.
    #[test]
    fn ctrl_c_ends_the_process_and_leaves_no_draft() {
        if let Some(report) = env::var_os(REPORT_VARIABLE) {
            let _ = uninterrupted(|| {
                let _draft = create_beside(report.as_ref())?;
                Ok(low_level::raise(SIGINT)?)
            });
            return;
        }
        let folder = tempfile::tempdir().unwrap();

        let child = Command::new(env::current_exe().unwrap())
            .arg("ctrl_c_ends_the_process")
            .env(REPORT_VARIABLE, folder.path().join("r.json"))
            .output()
            .unwrap();

        assert_eq!(child.status.signal(), Some(SIGINT));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
