use scorebox_engine::workflows;
use scorebox_engine::workflows::output_file::ProtectedFiles;
use scorebox_suite::RunRef;

use crate::context;
use crate::exit::Exit;
use crate::outcome::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Every shard of the evaluation: ids, names or folders
    #[arg(value_name = "RUN", required = true)]
    shards: Vec<RunRef>,
    /// A name to find the merged run by
    #[arg(long)]
    name: Option<String>,
    /// What must hold for exit code 0, besides the shards' own gates
    #[arg(long = "gate", value_name = "EXPR")]
    gates: Vec<String>,
    /// Do not log, even with MLFLOW_TRACKING_URI set
    #[arg(long)]
    no_mlflow: bool,
    #[command(flatten)]
    output: Output,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let finder = context::engine()?;
    let shards =
        args.shards.iter().map(|shard| workflows::find_local_run(&finder, shard)).collect::<Result<Vec<_>, _>>()?;
    let inputs = ProtectedFiles::of_runs(&finder, &shards);
    args.output.show(&inputs, |engine| workflows::merge(engine, shards, args.name, &args.gates, args.no_mlflow))
}
