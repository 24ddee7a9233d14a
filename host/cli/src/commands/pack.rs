use std::path::PathBuf;

use scorebox_engine::workflows;

use crate::context;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The archive to write
    output: PathBuf,
    /// Another platform's archive, to take the runtimes from
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    workflows::pack_runtimes(&context::engine()?, &args.output, args.from.as_deref())?;
    Ok(Exit::Success)
}
