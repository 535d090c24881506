//! The exit codes. Scripts rely on them, so their numbers never change.

use std::process::ExitCode;

#[derive(Clone, Copy)]
pub enum Exit {
    /// The gate passed, or a command that has no gate did its work.
    Success = 0,
    /// The checkpoints were compared, and the gate failed.
    GateFailed = 1,
    /// An error, in the arguments or later. `--exit-zero` does not hide it.
    NoVerdict = 2,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
