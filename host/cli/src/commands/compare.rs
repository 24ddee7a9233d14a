use scorebox_suite::RunRef;

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The run to start from: an id, a name, a folder or mlflow:/runs/ID
    base: RunRef,
    /// The run to judge
    #[arg(default_value = "latest")]
    candidate: RunRef,
    /// Compare within each value of this tag too, besides the tags that the runs were sliced by
    #[arg(long, value_name = "TAG")]
    slice: Vec<String>,
    /// How many rows to quote for each feedback, either way
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let engine = context::engine()?;
    let base = engine.find_run(&args.base)?;
    let candidate = engine.find_run(&args.candidate)?;
    let comparison = scorebox_analysis::compare(&base, &candidate, &args.slice, args.limit)?;
    if args.json {
        terminal::print_json(&comparison)?;
    } else {
        terminal::print(&comparison.to_markdown())?;
    }
    Ok(Exit::Success)
}
