use crate::Exit;
use crate::outcome::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Every shard of the evaluation: ids, names or folders
    #[arg(value_name = "RUN", required = true)]
    shards: Vec<String>,
    /// A name to find the merged run by
    #[arg(long)]
    name: Option<String>,
    /// Do not log, even with MLFLOW_TRACKING_URI set
    #[arg(long)]
    no_mlflow: bool,
    #[command(flatten)]
    output: Output,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    args.output.show(|engine| {
        let shards = args.shards.iter().map(|shard| engine.store.find(shard)).collect::<Result<_, _>>()?;
        engine.merge(shards, args.name, args.no_mlflow)
    })
}
