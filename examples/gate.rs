//! Fails unless the embeddings stayed frozen and no tensor drifted past 5%.
//!
//! ```sh
//! cargo run --example gate BEFORE AFTER
//! ```

use std::env;
use std::error::Error;
use std::process::ExitCode;

use stdiff::{Checkpoint, Options};

const USAGE: &str = "usage: gate BEFORE AFTER";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let before = Checkpoint::open(args.next().ok_or(USAGE)?)?;
    let after = Checkpoint::open(args.next().ok_or(USAGE)?)?;

    // These are the flags `--frozen '*embed*' --max-rel-l2 0.05`.
    let mut options = Options::default();
    options.policy.frozen.push("*embed*".parse()?);
    options.policy.limits.max_rel_l2 = Some(0.05);

    // A failed gate is a report like any other. An error means that there is no verdict.
    let report = stdiff::compare(&before, &after, &options)?;

    for violation in &report.gate.violations {
        let subject = violation.tensor.as_deref().unwrap_or("a file");
        println!("{subject:?} breaks {}", violation.rule);
    }
    if report.gate.passed {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}
