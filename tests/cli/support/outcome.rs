//! What one run of the binary printed, and how it exited.

use std::fmt;
use std::process::Output;

const EXIT_SUCCESS: i32 = 0;
const EXIT_GATE_FAILED: i32 = 1;
const EXIT_NO_VERDICT: i32 = 2;

/// A finished run. Each assertion hands it back, so that a test can go on to read its text:
///
/// ```ignore
/// let screen = dir.run("a b").assert_gate_failed().stdout;
/// ```
#[derive(Debug)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    args: String,
    code: i32,
}

impl Outcome {
    /// Panics if the run ended in a way that stdiff never should, such as a panic or a signal.
    #[track_caller]
    pub(super) fn new(args: &str, output: Output) -> Self {
        let stdout = String::from_utf8(output.stdout).expect("stdout is UTF-8");
        let stderr = String::from_utf8(output.stderr).expect("stderr is UTF-8");
        let Some(code @ EXIT_SUCCESS..=EXIT_NO_VERDICT) = output.status.code() else {
            panic!("`stdiff {args}` ended with {}\n{stderr}", output.status);
        };
        Self {
            stdout,
            stderr,
            args: args.to_owned(),
            code,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.code == EXIT_SUCCESS
    }

    /// Asserts exit 0: the gate passed, or the command has none.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        self.assert_code(EXIT_SUCCESS);
        self
    }

    /// Asserts exit 1.
    #[track_caller]
    pub fn assert_gate_failed(self) -> Self {
        self.assert_code(EXIT_GATE_FAILED);
        self
    }

    /// Asserts exit 2, no report, and a message that has each of `phrases` and a next step.
    #[track_caller]
    pub fn assert_refused(self, phrases: &[&str]) -> Self {
        assert!(
            self.code == EXIT_NO_VERDICT,
            "expected a refusal with {phrases:?} from {self}"
        );
        assert!(self.stdout.is_empty(), "expected no report from {self}");
        for phrase in phrases {
            assert!(
                self.stderr.contains(phrase),
                "expected {phrase:?} from {self}"
            );
        }
        assert!(
            self.stderr.contains("next: "),
            "expected a next step from {self}"
        );
        self
    }

    #[track_caller]
    fn assert_code(&self, expected: i32) {
        assert!(
            self.code == expected,
            "expected exit {expected} from {self}"
        );
    }
}

/// The whole run, for the message of a failed assertion.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "`stdiff {}`, which exited {}", self.args, self.code)?;
        writeln!(f, "--- stdout\n{}", self.stdout)?;
        write!(f, "--- stderr\n{}", self.stderr)
    }
}
