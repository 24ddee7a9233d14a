use scorebox_engine::workflows::output_file::ProtectedFiles;
use scorebox_engine::{Caller, workflows};

use crate::context;
use crate::exit::Exit;
use crate::flags::SuiteFlags;
use crate::outcome::Output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  scorebox run suite.toml
  scorebox run answers.jsonl -s exact_match -s 'response_length(max_length=180, unit=\"words\")' -s scorers.py

Exit codes: 0 every gate passed, 1 a gate failed, 2 bad usage or input, 3 incomplete, or an I/O fault")]
pub struct Args {
    #[command(flatten)]
    suite: SuiteFlags,
    #[command(flatten)]
    output: Output,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let request = args.suite.into_request()?;
    let inputs = ProtectedFiles::of_request(&context::engine()?, &request);
    if !request.matrix.is_empty() {
        return args.output.show_matrix(&inputs, |engine| workflows::run_matrix(engine, &request, Caller::default()));
    }
    args.output.show(&inputs, |engine| workflows::run(engine, &request, Caller::default()))
}
