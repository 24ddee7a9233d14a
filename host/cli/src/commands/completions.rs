use crate::exit::Exit;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub fn execute(args: Args, mut command_line: clap::Command) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command_line, "scorebox", &mut script);
    terminal::print(&String::from_utf8(script)?)?;
    Ok(Exit::Success)
}
