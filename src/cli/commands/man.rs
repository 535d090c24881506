//! `stdiff man`: prints the man page.

use clap::CommandFactory;
use clap_mangen::Man;
use stdiff::Result;

use crate::cli::args::Cli;
use crate::cli::exit::Exit;
use crate::cli::terminal;

pub fn run() -> Result<Exit> {
    let page = Man::new(Cli::command());
    terminal::print(|out| page.render(out))?;
    Ok(Exit::Success)
}
