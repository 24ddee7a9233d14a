use scorebox_engine::workflows;
use scorebox_suite::{LabelsRef, RunRef};

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a name, a folder or mlflow:/runs/ID
    #[arg(default_value = "latest")]
    run: RunRef,
    /// The scorer or feedback to measure
    #[arg(long, value_name = "NAME")]
    scorer: String,
    /// Where the labels are: expectations.NAME, tags.NAME, a NAME alone, or mlflow:NAME for MLflow's human assessments
    #[arg(long, value_name = "FIELD")]
    labels: LabelsRef,
    /// Exit with 1 if Cohen's kappa is below this
    #[arg(long, value_name = "KAPPA", allow_negative_numbers = true)]
    min_kappa: Option<f64>,
    /// How many disagreeing rows to quote
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let engine = context::engine()?;
    let calibration = workflows::calibrate(&engine, &args.run, &args.scorer, &args.labels, args.min_kappa, args.limit)?;
    if args.json {
        terminal::print_json(&calibration)?;
    } else {
        terminal::print(&calibration.to_markdown())?;
    }
    Ok(calibration.verdict().into())
}
