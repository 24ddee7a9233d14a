//! The flags that several commands share, and how they combine with a suite file.

use std::path::Path;

use anyhow::Result;
use scorebox_engine::{Allowance, LimitSettings, Size, Spec, Suite, Timeout};
use scorebox_store::{MaxErrors, Shard};

#[derive(clap::Args)]
#[command(next_help_heading = "Limits on each call")]
pub struct LimitFlags {
    /// WebAssembly instructions, roughly [default: 5 billion, and 10,000 for each byte of the row]
    #[arg(long, value_name = "N", value_parser = whole_number)]
    fuel: Option<u64>,
    /// Memory of an instance [default: 256MiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Time, not counting waits for a model [default: 10s; 5min for a program]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Timeout>,
}

impl LimitFlags {
    pub fn settings(&self) -> LimitSettings {
        LimitSettings { fuel: self.fuel, memory: self.memory, timeout: self.timeout, ..LimitSettings::default() }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pace and budget")]
pub struct PaceFlags {
    /// Threads for scoring [default: one per core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<usize>,
    /// Calls to models and apps in flight [default: 16]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<usize>,
    /// The most model calls in the run
    #[arg(long, value_name = "N", value_parser = whole_number)]
    pub max_calls: Option<u64>,
    /// The most tokens in the run
    #[arg(long, value_name = "N", value_parser = whole_number)]
    pub max_tokens: Option<u64>,
}

#[derive(clap::Args)]
pub struct SuiteFlags {
    /// A suite (.toml), a dataset file, `-`, `run:RUN` or `mlflow:/…`
    #[arg(value_name = "SUITE|DATA")]
    input: String,
    /// A scorer: SOURCE[#NAME][(KEY=VALUE, …)], where SOURCE is a built-in, a file or an address
    #[arg(short, long = "scorer", value_name = "SPEC")]
    scorers: Vec<String>,
    /// The adapter that gets the outputs from your app
    #[arg(long, value_name = "SPEC")]
    predict: Option<String>,
    /// The judges' default model, as provider:/name
    #[arg(long, value_name = "URI")]
    model: Option<String>,
    /// Run only these scorers
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    only: Vec<String>,
    /// Grant a plugin `llm`, `http=ORIGIN` or `read=FOLDER`
    #[arg(long, value_name = "SCORER_OR_FILE:CAPABILITY")]
    allow: Vec<Allowance>,
    /// Leave out judges that have no credentials or no reachable model
    #[arg(long)]
    skip_unavailable: bool,
    /// Refuse a remote plugin that scorebox.lock does not pin
    #[arg(long)]
    locked: bool,
    /// Download no plugin or tool
    #[arg(long)]
    offline: bool,

    /// The dataset, in place of the suite's
    #[arg(long, value_name = "DATA", help_heading = "Rows")]
    data: Option<String>,
    /// Fill a field, such as inputs.question, from a column; COLUMN:json parses it
    #[arg(long, value_name = "TARGET=COLUMN", value_parser = pair, help_heading = "Rows")]
    map: Vec<(String, String)>,
    /// The path to the answer text within a structured output
    #[arg(long, value_name = "PATH", help_heading = "Rows")]
    answer: Option<String>,
    /// Take only the first N rows
    #[arg(long, value_name = "N", value_parser = whole_number, help_heading = "Rows")]
    limit: Option<u64>,
    /// Take N rows at random
    #[arg(long, value_name = "N", value_parser = whole_number, help_heading = "Rows")]
    sample: Option<u64>,
    /// The seed of the sample and of the scorers' randomness [default: 0]
    #[arg(long, value_name = "N", help_heading = "Rows")]
    seed: Option<u64>,
    /// Predict and score each row K times
    #[arg(long, value_name = "K", help_heading = "Rows")]
    repeat: Option<u32>,
    /// Take every Nth row from the Ith on; `scorebox merge` joins the shards
    #[arg(long, value_name = "I/N", help_heading = "Rows")]
    shard: Option<Shard>,

    /// Report metrics for each value of a tag
    #[arg(long = "slice", value_name = "TAG", help_heading = "Results")]
    slices: Vec<String>,
    /// What must hold for exit code 0, such as 'correctness/mean >= 0.9'
    #[arg(long = "gate", value_name = "EXPR", help_heading = "Results")]
    gates: Vec<String>,
    /// How many rows may have an error [default: 0]
    #[arg(long, value_name = "N|N%", help_heading = "Results")]
    max_errors: Option<MaxErrors>,
    /// The run that `no_regression` gates compare with
    #[arg(long, value_name = "RUN", help_heading = "Results")]
    baseline: Option<String>,
    /// A name to find the run by
    #[arg(long, help_heading = "Results")]
    name: Option<String>,
    /// A label for the run
    #[arg(long = "tag", value_name = "K=V", value_parser = pair, help_heading = "Results")]
    tags: Vec<(String, String)>,

    /// The experiment to log to
    #[arg(long, value_name = "NAME", help_heading = "MLflow")]
    experiment: Option<String>,
    /// The rows to upload [default: all]
    #[arg(long, value_name = "WHICH", value_parser = ["all", "failed", "none"], help_heading = "MLflow")]
    mlflow_rows: Option<String>,
    /// Do not log, even with MLFLOW_TRACKING_URI set
    #[arg(long, help_heading = "MLflow")]
    no_mlflow: bool,

    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    pace: PaceFlags,
    /// The most model calls a second
    #[arg(long, value_name = "N")]
    rate_limit: Option<f64>,
    /// Neither read nor write cached model replies
    #[arg(long)]
    no_cache: bool,
}

impl SuiteFlags {
    /// The suite file, if one is named, with these flags: lists add to it, and the rest overrides it.
    pub fn into_suite(self) -> Result<Suite> {
        let file = match Suite::is_suite_file(&self.input) {
            true => Suite::read(Path::new(&self.input))?,
            false => Suite { data: Some(self.input), ..Suite::default() },
        };
        let scorers = self.scorers.iter().map(|spec| spec.parse()).collect::<Result<Vec<Spec>>>()?;
        Ok(Suite {
            data: self.data.or(file.data),
            name: self.name.or(file.name),
            model: self.model.or(file.model),
            predict: self.predict.map(|spec| spec.parse()).transpose()?.or(file.predict),
            scorers: [file.scorers, scorers].concat(),
            map: file.map.into_iter().chain(self.map).collect(),
            answer: self.answer.or(file.answer),
            slices: [file.slices, self.slices].concat(),
            gates: [file.gates, self.gates].concat(),
            max_errors: self.max_errors.or(file.max_errors),
            baseline: self.baseline.or(file.baseline),
            tags: file.tags.into_iter().chain(self.tags).collect(),
            limit: self.limit.or(file.limit),
            sample: self.sample.or(file.sample),
            seed: self.seed.or(file.seed),
            repeat: self.repeat.or(file.repeat),
            jobs: self.pace.jobs.or(file.jobs),
            concurrency: self.pace.concurrency.or(file.concurrency),
            limits: self.limits.settings().or(&file.limits),
            cache: self.no_cache.then_some(false).or(file.cache),
            max_calls: self.pace.max_calls.or(file.max_calls),
            max_tokens: self.pace.max_tokens.or(file.max_tokens),
            rate_limit: self.rate_limit.or(file.rate_limit),
            skip_unavailable: self.skip_unavailable || file.skip_unavailable,
            mlflow: self.no_mlflow.then_some(false).or(file.mlflow),
            experiment: self.experiment.or(file.experiment),
            mlflow_rows: self.mlflow_rows.or(file.mlflow_rows),
            allow: self.allow,
            only: self.only,
            shard: self.shard,
            locked: self.locked,
            offline: self.offline,
            ..file
        })
    }
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("it needs an `=` between its two parts")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// A number that may be written with underscores, as in a suite file.
fn whole_number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.replace('_', "").parse()
}
