use anyhow::Result;
use scorebox_analysis::{calibrate, field_labels};
use scorebox_mlflow::Client;

use crate::context::engine;
use crate::{Exit, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a name, a folder or mlflow:/runs/ID
    #[arg(default_value = "latest")]
    run: String,
    /// The scorer or feedback to measure
    #[arg(long, value_name = "NAME")]
    scorer: String,
    /// Where the labels are: expectations.NAME, tags.NAME, a NAME alone, or mlflow:NAME for MLflow's human assessments
    #[arg(long, value_name = "FIELD")]
    labels: String,
    /// Exit with 1 if Cohen's kappa is below this
    #[arg(long, value_name = "KAPPA", allow_negative_numbers = true, value_parser = kappa)]
    min_kappa: Option<f64>,
    /// How many disagreeing rows to quote
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn kappa(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|kappa| (-1.0..=1.0).contains(kappa)).ok_or("kappa is a number from -1 to 1")
}

pub fn execute(args: Args) -> Result<Exit> {
    let engine = engine()?;
    let run = engine.find_run(&args.run.as_str().into())?;
    let labels = match args.labels.strip_prefix("mlflow:") {
        Some(name) => Client::required(&engine.setup.environment)?.human_labels(&run, name)?,
        None => field_labels(&run, &args.labels)?,
    };
    let calibration = calibrate(&run, &args.scorer, &labels, args.min_kappa, args.limit)?;
    if args.json {
        terminal::print_json(&calibration)?;
    } else {
        terminal::print(&calibration.to_markdown())?;
    }
    Ok(calibration.verdict().into())
}
