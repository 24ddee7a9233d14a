//! The flags that several commands share, and how they combine with a suite file.

use std::path::Path;

use anyhow::Result;
use scorebox_model::{MaxErrors, Price, RowChoice, Shard};
use scorebox_suite::{
    GrantFlag, LimitSettings, Overrides, RunRequest, Size, SuiteFile, SuiteKeys, Timeout, parse_matrix_flag,
};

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
    /// Size of a result [default: 4MiB]
    #[arg(long, value_name = "SIZE")]
    max_output: Option<Size>,
    /// Model calls and HTTP requests for one row
    #[arg(long, value_name = "N")]
    calls_per_row: Option<u32>,
}

impl LimitFlags {
    pub fn settings(&self) -> LimitSettings {
        LimitSettings {
            fuel: self.fuel,
            memory: self.memory,
            timeout: self.timeout,
            output: self.max_output,
            calls: self.calls_per_row,
        }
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
pub struct ScorerFlags {
    /// A scorer: SOURCE[#NAME][(KEY=VALUE, …)], where SOURCE is a built-in, a file or an address
    #[arg(short, long = "scorer", value_name = "SPEC")]
    scorers: Vec<String>,
    /// The judges' default model, as provider:/name
    #[arg(long, value_name = "URI")]
    model: Option<String>,
    /// Run only these scorers
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    only: Vec<String>,
    /// Grant a plugin `llm`, `http=ORIGIN` or `read=FOLDER`
    #[arg(long, value_name = "SCORER_OR_FILE:CAPABILITY")]
    allow: Vec<GrantFlag>,
    /// Leave out judges that have no credentials or no reachable model
    #[arg(long)]
    skip_unavailable: bool,
    /// Refuse the run for such a judge, even if the suite says to leave it out
    #[arg(long, conflicts_with = "skip_unavailable")]
    no_skip_unavailable: bool,
    /// Refuse a remote plugin that scorebox.lock does not pin
    #[arg(long)]
    locked: bool,
    /// Download no plugin or tool
    #[arg(long)]
    offline: bool,
}

#[derive(clap::Args)]
pub struct CallFlags {
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    pace: PaceFlags,
    /// The most model calls a second
    #[arg(long, value_name = "N")]
    rate_limit: Option<f64>,
    /// What a million input and output tokens of a model cost
    #[arg(long = "price", value_name = "MODEL=INPUT,OUTPUT[,CACHED]", value_parser = price)]
    prices: Vec<(String, Price)>,
    /// Cache the app's replies too, not only the judges'
    #[arg(long, conflicts_with = "no_cache")]
    cache: bool,
    /// Neither read nor write cached model replies
    #[arg(long)]
    no_cache: bool,
}

impl CallFlags {
    pub fn keys(self) -> SuiteKeys {
        SuiteKeys {
            jobs: self.pace.jobs,
            concurrency: self.pace.concurrency,
            limits: self.limits.settings(),
            cache: switch(self.cache, self.no_cache),
            max_calls: self.pace.max_calls,
            max_tokens: self.pace.max_tokens,
            rate_limit: self.rate_limit,
            prices: self.prices.into_iter().collect(),
            ..SuiteKeys::default()
        }
    }
}

impl ScorerFlags {
    /// What these flags and `calls` say, and nothing else.
    pub fn overrides(self, calls: CallFlags) -> Result<Overrides> {
        let keys = SuiteKeys {
            model: self.model,
            scorers: self.scorers.iter().map(|spec| spec.parse()).collect::<Result<_>>()?,
            skip_unavailable: switch(self.skip_unavailable, self.no_skip_unavailable),
            ..calls.keys()
        };
        let Self { allow, only, locked, offline, .. } = self;
        Ok(Overrides { keys, allow, only, shard: None, locked, offline })
    }
}

#[derive(clap::Args)]
pub struct SuiteFlags {
    /// A suite (.toml), a dataset file, `-`, `run:RUN` or `mlflow:/…`
    #[arg(value_name = "SUITE|DATA")]
    input: String,
    #[command(flatten)]
    scorers: ScorerFlags,
    /// The adapter that gets the outputs from your app
    #[arg(long, value_name = "SPEC")]
    predict: Option<String>,
    /// Make a run for each of these values of a key of the adapter, and rank the runs
    #[arg(long, value_name = "KEY=A,B,…", value_parser = parse_matrix_flag)]
    matrix: Vec<(String, serde_json::Value)>,
    /// What plays your app's user, such as simulated_user; each row is then a conversation towards its goal
    #[arg(long, value_name = "SPEC")]
    user: Option<String>,
    /// The most turns that this user takes [default: 10]
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,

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
    /// Rows that share this tag are attempts at one task
    #[arg(long, value_name = "TAG", help_heading = "Results")]
    attempts_by: Option<String>,
    /// Report the chance that any, and that all, of K attempts or repeats pass
    #[arg(long, value_name = "K,…", value_delimiter = ',', help_heading = "Results")]
    k: Vec<u32>,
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
    /// The rows to upload: all, failed or none [default: all]
    #[arg(long, value_name = "WHICH", help_heading = "MLflow")]
    mlflow_rows: Option<RowChoice>,
    /// Log when MLFLOW_TRACKING_URI is set, even if the suite says not to
    #[arg(long, conflicts_with = "no_mlflow", help_heading = "MLflow")]
    mlflow: bool,
    /// Do not log, even with MLFLOW_TRACKING_URI set
    #[arg(long, help_heading = "MLflow")]
    no_mlflow: bool,

    #[command(flatten)]
    calls: CallFlags,
}

impl SuiteFlags {
    /// The suite file, if one is named, with these flags over it.
    pub fn into_request(self) -> Result<RunRequest> {
        let (file, data) = match SuiteFile::is_meant(&self.input) {
            true => (Some(SuiteFile::read(Path::new(&self.input))?), self.data),
            false => (None, self.data.or(Some(self.input))),
        };
        let overrides = self.scorers.overrides(self.calls)?;
        let keys = SuiteKeys {
            data,
            name: self.name,
            predict: self.predict.map(|spec| spec.parse()).transpose()?,
            matrix: self.matrix.into_iter().collect(),
            user: self.user.map(|spec| spec.parse()).transpose()?,
            max_turns: self.max_turns,
            map: self.map.into_iter().collect(),
            answer: self.answer,
            slices: self.slices,
            attempts_by: self.attempts_by,
            k: self.k,
            gates: self.gates,
            max_errors: self.max_errors,
            baseline: self.baseline,
            tags: self.tags.into_iter().collect(),
            limit: self.limit,
            sample: self.sample,
            seed: self.seed,
            repeat: self.repeat,
            mlflow: switch(self.mlflow, self.no_mlflow),
            experiment: self.experiment,
            mlflow_rows: self.mlflow_rows,
            ..overrides.keys
        };
        RunRequest::new(file, Overrides { keys, shard: self.shard, ..overrides })
    }
}

/// What `--NAME` and `--no-NAME` say. Without either, the suite decides.
fn switch(on: bool, off: bool) -> Option<bool> {
    (on || off).then_some(on)
}

fn price(text: &str) -> Result<(String, Price), &'static str> {
    const ADVICE: &str = "write it as in openai:/gpt-6-luna=0.1,0.5";
    let (model, amounts) = text.rsplit_once('=').ok_or(ADVICE)?;
    let (input, output) = amounts.split_once(',').ok_or(ADVICE)?;
    let (output, cached_input) = output.split_once(',').map_or((output, None), |(output, rest)| (output, Some(rest)));
    let amount = |text: &str| text.trim().parse().ok().filter(|amount: &f64| amount.is_finite()).ok_or(ADVICE);
    let cached_input = cached_input.map(amount).transpose()?;
    Ok((model.trim().to_owned(), Price { input: amount(input)?, output: amount(output)?, cached_input }))
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("it needs an `=` between its two parts")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// A number that may be written with underscores, as in a suite file.
fn whole_number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.replace('_', "").parse()
}
