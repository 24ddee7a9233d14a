use std::path::PathBuf;

use scorebox_engine::workflows::{self, ReportOptions};
use scorebox_suite::RunRef;

use crate::exit::Exit;
use crate::flags::pair;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a name, a folder or mlflow:/runs/ID; or several, or a matrix, to rank [default: the latest run or matrix]
    #[arg(value_name = "RUN")]
    runs: Vec<RunRef>,
    /// Show the changes since this run [default: the run's own --baseline]
    #[arg(long, value_name = "RUN")]
    baseline: Option<RunRef>,
    /// Add each metric over the runs that are stored here
    #[arg(long)]
    history: bool,
    /// Only over those with this tag
    #[arg(long = "tag", value_name = "K=V", value_parser = pair, requires = "history")]
    tags: Vec<(String, String)>,
    /// The file to write: a page (.html), or a summary for a pull request (.md)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let options = ReportOptions { baseline: args.baseline, history: args.history, tags: args.tags };
    workflows::report(&context::engine()?, &args.runs, &options, &args.output)?;
    terminal::note(&format!("Wrote {}", args.output.display()));
    Ok(Exit::Success)
}
