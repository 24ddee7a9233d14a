use scorebox_engine::workflows::output_file::ProtectedFiles;
use scorebox_engine::{Caller, Resumption, workflows};
use scorebox_suite::RunRef;

use crate::context;
use crate::exit::Exit;
use crate::flags::{LimitFlags, PaceFlags};
use crate::outcome::Output;

#[derive(clap::Args)]
pub struct Args {
    /// An id, its start, a name or a folder. The runs of a matrix are resumed together
    #[arg(default_value = "latest")]
    run: RunRef,
    /// Also retry the calls that ended in an error
    #[arg(long)]
    errors: bool,
    /// Act on the grants, commands, limits and dataset of a run that was started elsewhere
    #[arg(long)]
    trust: bool,
    /// Do not log, even with MLFLOW_TRACKING_URI set
    #[arg(long)]
    no_mlflow: bool,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    output: Output,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let PaceFlags { jobs, concurrency, max_calls, max_tokens } = args.pace;
    let resumption = Resumption {
        retry_errors: args.errors,
        trust: args.trust,
        no_mlflow: args.no_mlflow,
        limits: args.limits.settings(),
        jobs,
        concurrency,
        max_calls,
        max_tokens,
    };
    let finder = context::engine()?;
    if let Some(runs) = workflows::find_matrix(&finder, &args.run)? {
        let inputs = ProtectedFiles::of_runs(&finder, &runs);
        let resume = |engine: &_| workflows::resume_matrix(engine, runs, &resumption, &Caller::default());
        return args.output.show_matrix(&inputs, resume);
    }
    let run = workflows::find_local_run(&finder, &args.run)?;
    let inputs = ProtectedFiles::of_runs(&finder, [&run]);
    args.output.show(&inputs, |engine| workflows::resume(engine, &run, &resumption, &Caller::default()))
}
