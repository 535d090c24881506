//! `stdiff completions`: prints a shell's completion script.

use clap::CommandFactory;
use clap_complete::Shell;
use stdiff::Result;

use crate::cli::args::Cli;
use crate::cli::exit::Exit;
use crate::cli::terminal;

pub fn run(shell: Shell) -> Result<Exit> {
    // `generate` panics if a write fails, so it is not given stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stdiff", &mut script);
    terminal::print(|out| out.write_all(&script))?;
    Ok(Exit::Success)
}
