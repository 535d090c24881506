//! Fails unless the embeddings stayed frozen and nothing drifted past 5%: `cargo run --example gate BEFORE AFTER`.

use std::process::ExitCode;

use stdiff::{Checkpoint, Options};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let [before, after] =
        [1, 2].map(|at| std::env::args().nth(at).ok_or("usage: gate BEFORE AFTER"));
    let mut options = Options::default();
    options.policy.frozen.push("*embed*".parse()?);
    options.policy.limits.max_rel_l2 = Some(0.05);

    let report = stdiff::compare(
        &Checkpoint::open(before?)?,
        &Checkpoint::open(after?)?,
        &options,
    )?;
    for violation in &report.gate.violations {
        println!(
            "{:?} breaks {}",
            violation.tensor.as_deref().unwrap_or("a file"),
            violation.rule
        );
    }
    Ok(if report.gate.passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
