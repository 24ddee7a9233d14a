use std::path::Path;

use scorebox_engine::workflows::{self, WatchOptions};
use scorebox_model::{MaxErrors, MlflowAddress};
use scorebox_suite::{RunRequest, SuiteFile, SuiteKeys, Timeout};

use crate::exit::Exit;
use crate::live_flags::LiveFlags;
use crate::{context, progress};

const ALL_TRACES: &str = "mlflow:/traces";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  scorebox watch mlflow:/traces -s safety --sample-rate 0.1 --max-calls 5000
  scorebox watch suite.toml --data \"mlflow:/traces?filter=tags.env = 'prod'\" --once

Exit codes with --once: 0 the gates hold or there are no traces, 1 a gate fails, 2 bad usage, 3 incomplete")]
pub struct Args {
    /// `mlflow:/traces?filter=…`, or a suite (.toml) for its scorers and gates
    #[arg(value_name = "TRACES|SUITE")]
    input: String,
    /// The traces, with a suite [default: those that it names, or else all]
    #[arg(long, value_name = "TRACES")]
    data: Option<String>,
    /// The experiment to follow
    #[arg(long, value_name = "NAME")]
    experiment: Option<String>,
    /// The share of traces to score; with a multi-turn scorer, of conversations
    #[arg(long, value_name = "R", default_value_t = 1.0)]
    sample_rate: f64,
    /// How far back to look at the first start and for late traces, and what metrics and gates cover
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    lookback: Timeout,
    /// How long a conversation must have had no turn before it is scored
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    quiet_for: Timeout,
    /// The pause between looks
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    interval: Timeout,
    /// Score what is there and end, as for cron
    #[arg(long)]
    once: bool,
    /// What must hold over the lookback, such as 'safety/mean >= 0.99'
    #[arg(long = "gate", value_name = "EXPR")]
    gates: Vec<String>,
    /// How many traces may have an error before a gate cannot be judged [default: 0]
    #[arg(long, value_name = "N|N%")]
    max_errors: Option<MaxErrors>,
    #[command(flatten)]
    live: LiveFlags,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let options = WatchOptions {
        sample_rate: args.sample_rate,
        lookback: args.lookback.0,
        quiet: args.quiet_for.0,
        interval: args.interval.0,
        budget_period: args.live.budget_per,
        once: args.once,
        boundary: args.live.boundary(),
    };
    let mut file = None;
    let mut data = args.data;
    if SuiteFile::is_meant(&args.input) {
        let suite = file.insert(SuiteFile::read(Path::new(&args.input))?);
        if !suite.keys.data.as_deref().is_some_and(|data| matches!(data.parse(), Ok(MlflowAddress::Traces { .. }))) {
            // The suite's map is for the columns of its own dataset.
            suite.keys.map.clear();
            suite.keys.data = Some(ALL_TRACES.into());
        }
    } else {
        data.get_or_insert(args.input);
    }
    let mut overrides = args.live.overrides()?;
    overrides.keys = SuiteKeys {
        data,
        experiment: args.experiment,
        gates: args.gates,
        max_errors: args.max_errors,
        ..overrides.keys
    };
    let request = RunRequest::new(file, overrides)?;
    let engine = context::engine()?;
    progress::stop_on_signal(&engine);
    Ok(workflows::watch(&engine, &request, &options)?.into())
}
