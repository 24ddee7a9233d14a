//! The keys of a suite file, which are also the options of every front end.

use indexmap::IndexMap;
use schemars::JsonSchema;
use scorebox_model::{MaxErrors, Object, Price, RowChoice};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::limits::{LimitSettings, Quantity};
use crate::spec::Spec;

/// An evaluation. Paths are relative to the suite file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Suite")]
pub struct SuiteKeys {
    /// The dataset: a file, `-`, `run:RUN` or `mlflow:/…`.
    pub data: Option<String>,
    /// The run's name.
    pub name: Option<String>,
    /// The judges' default model, as `provider:/name`.
    pub model: Option<String>,
    /// The adapter that gets the outputs from the app.
    #[serde(deserialize_with = "read_later")]
    #[schemars(with = "Option<SpecOrText>")]
    pub predict: Option<Spec>,
    /// Lists of values for keys of `predict`. Each combination gets a run, and the runs are ranked.
    pub matrix: Object,
    /// What plays the app's user, such as `simulated_user`. Each row is then a conversation towards its `goal`.
    #[serde(deserialize_with = "read_later")]
    #[schemars(with = "Option<SpecOrText>")]
    pub user: Option<Spec>,
    /// The most turns that this user takes; by default 10.
    pub max_turns: Option<u32>,
    /// The scorers.
    #[serde(deserialize_with = "read_later")]
    #[schemars(with = "Vec<SpecOrText>")]
    pub scorers: Vec<Spec>,
    /// For each field of a row, such as `inputs.question`, the column that fills it.
    #[serde(deserialize_with = "flat_table")]
    #[schemars(with = "IndexMap<String, Value>")]
    pub map: IndexMap<String, String>,
    /// The path to the answer text within a structured output.
    pub answer: Option<String>,
    /// The tags to report metrics by.
    pub slices: Vec<String>,
    /// The tag that rows share which are attempts at one task.
    pub attempts_by: Option<String>,
    /// Report the chance that any, and that all, of so many attempts pass.
    #[serde(deserialize_with = "one_or_several")]
    #[schemars(with = "OneOrSeveral")]
    pub k: Vec<u32>,
    /// What must hold for exit code 0, such as `correctness/mean >= 0.9`.
    pub gates: Vec<String>,
    /// How many rows may have an error: a number, or a share such as `2%`.
    #[serde(deserialize_with = "max_errors")]
    #[schemars(with = "Option<Quantity>")]
    pub max_errors: Option<MaxErrors>,
    /// The run that `no_regression` compares with.
    pub baseline: Option<String>,
    /// Labels for the run.
    #[serde(deserialize_with = "flat_table")]
    #[schemars(with = "IndexMap<String, Value>")]
    pub tags: IndexMap<String, String>,
    /// Take only the first rows.
    pub limit: Option<u64>,
    /// Take this many rows at random.
    pub sample: Option<u64>,
    /// The seed of the sample and of the scorers' randomness.
    pub seed: Option<u64>,
    /// Predict and score each row this many times.
    pub repeat: Option<u32>,
    /// Threads for scoring; by default one per core.
    pub jobs: Option<usize>,
    /// Calls to models and apps in flight.
    pub concurrency: Option<usize>,
    /// What one call may use, unless its scorer says otherwise.
    pub limits: LimitSettings,
    /// Whether model replies are cached; by default the judges' are, and the app's are not.
    pub cache: Option<bool>,
    /// The most model calls in the run.
    pub max_calls: Option<u64>,
    /// The most tokens in the run.
    pub max_tokens: Option<u64>,
    /// The most model calls a second.
    pub rate_limit: Option<f64>,
    /// For each model, the `input` and `output` price of a million tokens.
    pub prices: IndexMap<String, Price>,
    /// Leave out the judges that have no credentials or no reachable model.
    pub skip_unavailable: Option<bool>,
    /// Whether to log to MLflow when `MLFLOW_TRACKING_URI` is set.
    pub mlflow: Option<bool>,
    /// The MLflow experiment.
    pub experiment: Option<String>,
    /// The rows that go to MLflow: `all`, `failed` or `none`.
    pub mlflow_rows: Option<RowChoice>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the file format")]
enum SpecOrText {
    Text(String),
    Table(Box<Spec>),
}

impl SuiteKeys {
    /// These keys over those of `file`: lists and tables add to the file's, and the rest replaces it.
    pub fn over(self, file: Self) -> Self {
        Self {
            data: self.data.or(file.data),
            name: self.name.or(file.name),
            model: self.model.or(file.model),
            predict: self.predict.or(file.predict),
            matrix: file.matrix.into_iter().chain(self.matrix).collect(),
            user: self.user.or(file.user),
            max_turns: self.max_turns.or(file.max_turns),
            scorers: [file.scorers, self.scorers].concat(),
            map: file.map.into_iter().chain(self.map).collect(),
            answer: self.answer.or(file.answer),
            slices: [file.slices, self.slices].concat(),
            attempts_by: self.attempts_by.or(file.attempts_by),
            k: if self.k.is_empty() { file.k } else { self.k },
            gates: [file.gates, self.gates].concat(),
            max_errors: self.max_errors.or(file.max_errors),
            baseline: self.baseline.or(file.baseline),
            tags: file.tags.into_iter().chain(self.tags).collect(),
            limit: self.limit.or(file.limit),
            sample: self.sample.or(file.sample),
            seed: self.seed.or(file.seed),
            repeat: self.repeat.or(file.repeat),
            jobs: self.jobs.or(file.jobs),
            concurrency: self.concurrency.or(file.concurrency),
            limits: self.limits.or(&file.limits),
            cache: self.cache.or(file.cache),
            max_calls: self.max_calls.or(file.max_calls),
            max_tokens: self.max_tokens.or(file.max_tokens),
            rate_limit: self.rate_limit.or(file.rate_limit),
            prices: file.prices.into_iter().chain(self.prices).collect(),
            skip_unavailable: self.skip_unavailable.or(file.skip_unavailable),
            mlflow: self.mlflow.or(file.mlflow),
            experiment: self.experiment.or(file.experiment),
            mlflow_rows: self.mlflow_rows.or(file.mlflow_rows),
        }
    }

    /// The JSON Schema of suite files, for editors.
    pub fn schema() -> Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }
}

/// A SPEC needs the folder that its paths start from, so whoever knows that reads it.
fn read_later<'de, D: Deserializer<'de>, T: Default>(deserializer: D) -> Result<T, D::Error> {
    serde::de::IgnoredAny::deserialize(deserializer).map(|_| T::default())
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a whole number, or a list of them")]
enum OneOrSeveral {
    One(u32),
    Several(Vec<u32>),
}

fn one_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
    Ok(match OneOrSeveral::deserialize(deserializer)? {
        OneOrSeveral::One(number) => vec![number],
        OneOrSeveral::Several(numbers) => numbers,
    })
}

fn max_errors<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<MaxErrors>, D::Error> {
    Quantity::deserialize(deserializer)?.parse().map(Some).map_err(serde::de::Error::custom)
}

/// A table of text, in which `inputs.question = …` means the same with or without quotes around the key.
fn flat_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, String>, D::Error> {
    fn flatten(key: String, value: Value) -> Vec<(String, String)> {
        match value {
            Value::Object(table) => {
                table.into_iter().flat_map(|(sub, value)| flatten(format!("{key}.{sub}"), value)).collect()
            }
            Value::String(text) => vec![(key, text)],
            other => vec![(key, other.to_string())],
        }
    }
    let table = IndexMap::<String, Value>::deserialize(deserializer)?;
    Ok(table.into_iter().flat_map(|(key, value)| flatten(key, value)).collect())
}
