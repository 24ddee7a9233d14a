use anyhow::Result;
use scorebox_engine::Caller;
use scorebox_engine::workflows::{self, CompareOptions, DEFAULT_JUDGE};
use scorebox_suite::{GrantFlag, Overrides, RunRef, RunRequest, SuiteKeys};

use crate::exit::Exit;
use crate::flags::CallFlags;
use crate::{context, progress, terminal};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  scorebox compare base candidate
  scorebox compare small medium large
  scorebox compare base candidate --judge 'preference(instructions=\"Prefer the shorter answer.\")'")]
pub struct Args {
    /// A base and a candidate [default: latest]; or more runs, or a matrix, to rank [default: the latest matrix]
    #[arg(value_name = "RUN")]
    runs: Vec<RunRef>,
    /// Compare within each value of this tag too, besides the tags that the runs were sliced by
    #[arg(long, value_name = "TAG")]
    slice: Vec<String>,
    /// How many rows to quote for each feedback, either way
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Ask a judge which answer of each pair is better, in both orders
    #[arg(long, value_name = "SPEC", num_args = 0..=1, default_missing_value = DEFAULT_JUDGE, help_heading = "Judge")]
    judge: Option<String>,
    /// Its model, as provider:/name
    #[arg(long, value_name = "URI", requires = "judge", help_heading = "Judge")]
    model: Option<String>,
    /// Judge only N pairs, taken at random
    #[arg(long, value_name = "N", requires = "judge", help_heading = "Judge")]
    sample: Option<u64>,
    /// Grant a judge of your own `llm`, `http=ORIGIN` or `read=FOLDER`
    #[arg(long, value_name = "SCORER_OR_FILE:CAPABILITY", requires = "judge", help_heading = "Judge")]
    allow: Vec<GrantFlag>,
    #[command(flatten)]
    calls: CallFlags,
}

pub fn execute(args: Args) -> Result<Exit> {
    let mut options = CompareOptions { slices: args.slice, examples: args.limit, judge: None };
    if let Some(judge) = args.judge {
        let scorers = vec![workflows::judge_spec(judge.parse()?)?];
        let keys = SuiteKeys { scorers, model: args.model, sample: args.sample, ..args.calls.keys() };
        options.judge = Some(RunRequest::new(None, Overrides { keys, allow: args.allow, ..Overrides::default() })?);
    }
    let engine = context::engine()?;
    let compare = || workflows::compare(&engine, &args.runs, &options, Caller::default());
    let compared = if options.judge.is_some() { progress::watch(&engine, compare) } else { compare() }?;
    if args.json {
        terminal::print_json(&compared)?;
    } else {
        terminal::print(&compared.to_markdown())?;
    }
    Ok(compared.verdict().into())
}
