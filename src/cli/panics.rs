//! Turns a panic, on any thread, into a message and exit 2.

use std::panic::{self, PanicHookInfo};
use std::process;
use std::sync::Once;

use stdiff::{Error, ErrorKind};

use super::exit::Exit;
use super::{diagnostics, draft};

/// The process ends without unwinding. Other threads may be waiting for the one that panicked, and
/// a panic in a thread that nobody joins would otherwise let the run go on to a verdict.
pub fn exit_on_panic() {
    static REPORTED: Once = Once::new();
    panic::set_hook(Box::new(|panic| {
        // A second thread that panics waits here, so that the first message is printed whole.
        REPORTED.call_once(|| {
            draft::remove_all();
            diagnostics::error(&as_error(panic));
            process::exit(Exit::NoVerdict as i32);
        });
    }));
}

/// The message may quote a tensor's name, which an [`Error`] escapes.
fn as_error(panic: &PanicHookInfo) -> Error {
    let mut cause = String::from("stdiff has a bug, and there is no verdict");
    if let Some(message) = panic.payload_as_str() {
        cause += &format!(": {message}");
    }
    if let Some(location) = panic.location() {
        cause += &format!(" (at {location})");
    }
    let advice = "report this message, with the command and the output of `stdiff --version`";
    Error::new(ErrorKind::Unsupported, cause, advice)
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::{env, thread};

    use super::*;

    /// Set for the process that is to panic: the path of the report that it is writing.
    const REPORT_VARIABLE: &str = "STDIFF_TEST_REPORT";

    /// The hook ends the process, so the test runs itself again as a child.
    #[test]
    fn a_panic_on_another_thread_is_exit_2_and_leaves_no_draft() {
        if let Some(report) = env::var_os(REPORT_VARIABLE) {
            exit_on_panic();
            let _draft = draft::create_beside(report.as_ref()).unwrap();
            let _ = thread::spawn(|| panic!("in \x1b[2Jw")).join();
            return;
        }
        let folder = tempfile::tempdir().unwrap();

        let child = Command::new(env::current_exe().unwrap())
            .args(["a_panic_on_another_thread", "--nocapture"])
            .env(REPORT_VARIABLE, folder.path().join("r.json"))
            .output()
            .unwrap();

        let stderr = String::from_utf8(child.stderr).unwrap();
        assert_eq!(child.status.code(), Some(2), "{stderr}");
        assert!(stderr.contains(r"no verdict: in \u{1b}[2Jw"), "{stderr}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
