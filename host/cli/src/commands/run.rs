use scorebox_engine::{Caller, workflows};

use crate::flags::SuiteFlags;
use crate::outcome::Output;
use crate::output_file::Inputs;
use crate::{Exit, context};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  scorebox run suite.toml
  scorebox run answers.jsonl -s exact_match -s 'response_length(max_length=180, unit=\"words\")' -s scorers.py

Exit codes: 0 every gate passed, 1 a gate failed, 2 bad usage or input, 3 the evaluation is incomplete")]
pub struct Args {
    #[command(flatten)]
    suite: SuiteFlags,
    #[command(flatten)]
    output: Output,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let request = args.suite.into_request()?;
    let inputs = Inputs::of_request(&context::engine()?, &request);
    args.output.show(&inputs, |engine| workflows::run(engine, &request, Caller::default()))
}
