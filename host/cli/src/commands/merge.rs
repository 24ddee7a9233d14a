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
    args.output.show(|engine| {
        let gated = |reference: &String| {
            let (shard, mut checked) = (engine.store.find(reference)?, Ok(()));
            let shard = shard.with_manifest(|manifest| {
                manifest.gates.extend_from_slice(&args.gates);
                checked = scorebox_analysis::check_gates(manifest);
            });
            anyhow::Ok(checked.map(|()| shard)?)
        };
        let shards = args.shards.iter().map(gated).collect::<Result<_, _>>()?;
        engine.merge(shards, args.name, args.no_mlflow)
    })
}
