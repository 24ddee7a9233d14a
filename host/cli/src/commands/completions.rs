use clap::CommandFactory;

use crate::{Cli, Exit, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "scorebox", &mut script);
    terminal::print(&String::from_utf8(script)?)?;
    Ok(Exit::Success)
}
