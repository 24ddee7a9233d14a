use std::path::PathBuf;

use scorebox_engine::workflows;
use scorebox_suite::RunRef;

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a name, a folder or mlflow:/runs/ID
    #[arg(default_value = "latest")]
    run: RunRef,
    /// Show the changes since this run [default: the run's own --baseline]
    #[arg(long, value_name = "RUN")]
    baseline: Option<RunRef>,
    /// The file to write: a page (.html), or a summary for a pull request (.md)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    workflows::report(&context::engine()?, &args.run, args.baseline.as_ref(), &args.output)?;
    terminal::note(&format!("Wrote {}", args.output.display()));
    Ok(Exit::Success)
}
