//! What to evaluate: a suite file, flags, or both.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;
use schemars::JsonSchema;
use scorebox_broker::Price;
use scorebox_store::{MaxErrors, Shard};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toml::Spanned;

use crate::grants::Allowance;
use crate::settings::{explain, from_toml};
use crate::spec::{LimitSettings, Quantity, Spec};

/// An evaluation. Paths are relative to the suite file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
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
    /// Whether model replies are cached.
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
    pub skip_unavailable: bool,
    /// Whether to log to MLflow when `MLFLOW_TRACKING_URI` is set.
    pub mlflow: Option<bool>,
    /// The MLflow experiment.
    pub experiment: Option<String>,
    /// The rows that go to MLflow: `all`, `failed` or `none`.
    pub mlflow_rows: Option<String>,
    /// Grants from the command line.
    #[serde(skip)]
    pub allow: Vec<Allowance>,
    /// Run only the scorers of these names.
    #[serde(skip)]
    pub only: Vec<String>,
    /// Run only this part of the dataset.
    #[serde(skip)]
    pub shard: Option<Shard>,
    /// Refuse a remote plugin that `scorebox.lock` does not pin.
    #[serde(skip)]
    pub locked: bool,
    /// Download nothing.
    #[serde(skip)]
    pub offline: bool,
    /// The folder of the suite file, which also holds `scorebox.lock`.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The suite file.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the file format")]
enum SpecOrText {
    Text(String),
    Table(Box<Spec>),
}

/// The keys of a suite file that hold SPECs, with their places.
#[derive(Deserialize)]
struct SpecKeys {
    predict: Option<Spanned<toml::Value>>,
    #[serde(default)]
    scorers: Vec<Spanned<toml::Value>>,
}

impl Suite {
    /// Whether `path` names a suite file rather than a dataset.
    pub fn is_suite_file(path: &str) -> bool {
        Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    }

    /// Reads a suite file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs_err::read_to_string(path)?;
        let place = |offset: usize| format!("{}, line {}", path.display(), text[..offset].split('\n').count());
        let located = |cause: toml::de::Error| {
            anyhow!("{}: {}", place(cause.span().map_or(0, |span| span.start)), explain(cause.message().trim_end()))
        };
        let mut suite: Self = toml::from_str(&text).map_err(located)?;
        let specs: SpecKeys = toml::from_str(&text).map_err(located)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let read_spec = |value: Spanned<toml::Value>| {
            let start = value.span().start;
            Spec::from_value(from_toml(value.into_inner()), folder).with_context(|| place(start))
        };
        suite.predict = specs.predict.map(read_spec).transpose()?;
        suite.scorers = specs.scorers.into_iter().map(read_spec).collect::<Result<_>>()?;
        let beside = |name: &str| folder.join(name).to_string_lossy().into_owned();
        suite.data = suite.data.map(|data| if crate::source::is_file(&data) { beside(&data) } else { data });
        suite.baseline = suite.baseline.map(|run| if folder.join(&run).is_dir() { beside(&run) } else { run });
        suite.folder = folder.to_owned();
        suite.file = Some(path.to_owned());
        Ok(suite)
    }

    /// The JSON Schema of suite files, for editors.
    pub fn schema() -> Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }
}

fn read_later<'de, D: Deserializer<'de>, T: Default>(deserializer: D) -> Result<T, D::Error> {
    serde::de::IgnoredAny::deserialize(deserializer).map(|_| T::default())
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
