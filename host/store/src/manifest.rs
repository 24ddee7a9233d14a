use std::fmt;

use indexmap::IndexMap;
use scorebox_model::{MaxErrors, PromptVersion, RunSettings, Shard, Step};
use serde::{Deserialize, Serialize};

use crate::{Error, MAX_CALLS};

/// The version of the run folder's files. Raise it, with a migration, when an older reader would misread them.
pub(crate) const FORMAT: u32 = 1;

/// The most scorers in a run.
pub const MAX_SCORERS: usize = 1000;
/// The most tags that a run is sliced by.
pub const MAX_SLICE_TAGS: usize = 100;

/// Everything about a run but its rows and results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The version of the folder's files.
    pub format: u32,
    /// The release that started the run.
    pub scorebox_version: String,
    /// Twelve hexadecimal digits, and the folder's name.
    pub id: String,
    /// What the user called it.
    pub name: Option<String>,
    /// How far it got.
    pub status: Status,
    /// Why it failed.
    pub error: Option<String>,
    /// When it started, in milliseconds since 1970.
    pub started_ms: i64,
    /// When it last finished.
    pub finished_ms: Option<i64>,
    /// The length of `results.log` when it finished. A log that was cut between two frames looks whole.
    pub results_bytes: Option<u64>,
    /// The commit that was checked out.
    pub git_commit: Option<String>,
    /// The user's `--tag`s.
    pub tags: IndexMap<String, String>,
    /// The matrix that it is a run of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrix: Option<MatrixPlace>,
    /// Where the rows came from.
    pub dataset: Dataset,
    /// The path to the answer text within an output.
    pub answer: Option<String>,
    /// What samples and scorers' randomness derive from.
    pub seed: u64,
    /// How many times each row is predicted and scored.
    pub repeat: u32,
    /// The adapter.
    pub predict: Option<Step>,
    /// What plays the app's user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Step>,
    /// The registered prompt that the adapter used.
    pub prompt: Option<PromptVersion>,
    /// The scorers. Results refer to them by position.
    pub scorers: Vec<Step>,
    /// The scorers that `--skip-unavailable` left out.
    pub left_out: Vec<LeftOut>,
    /// For each plugin's digest, the digests of the files in `plugins/` that make it up.
    pub plugins: IndexMap<String, Vec<String>>,
    /// The tags to slice by.
    pub slices: Vec<String>,
    /// The gates, as written.
    pub gates: Vec<String>,
    /// How many rows may have an error.
    pub max_errors: MaxErrors,
    /// The id of the run that `no_regression` compares with, of which the folder has a copy.
    pub baseline: Option<String>,
    /// The user's files that the run read. They are never opened again, only kept from being overwritten.
    pub input_files: Vec<String>,
    /// How fast it may go, what it may spend and where it is logged, for `resume`.
    pub settings: RunSettings,
    /// The metrics that plugins computed.
    pub totals: Vec<Total>,
    /// The metrics at the last finish, so that listing runs reads no results.
    pub metrics: IndexMap<String, f64>,
    /// The 95% intervals of those that have one.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub intervals: IndexMap<String, [f64; 2]>,
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            format: FORMAT,
            scorebox_version: env!("CARGO_PKG_VERSION").to_owned(),
            id: String::new(),
            name: None,
            status: Status::Running,
            error: None,
            started_ms: 0,
            finished_ms: None,
            results_bytes: None,
            git_commit: None,
            tags: IndexMap::new(),
            matrix: None,
            dataset: Dataset::default(),
            answer: None,
            seed: 0,
            repeat: 1,
            predict: None,
            user: None,
            prompt: None,
            scorers: Vec::new(),
            left_out: Vec::new(),
            plugins: IndexMap::new(),
            slices: Vec::new(),
            gates: Vec::new(),
            max_errors: MaxErrors::Rows(0),
            baseline: None,
            input_files: Vec::new(),
            settings: RunSettings::default(),
            totals: Vec::new(),
            metrics: IndexMap::new(),
            intervals: IndexMap::new(),
        }
    }
}

impl Manifest {
    /// The manifest of a run that starts now.
    pub fn starting_now() -> Self {
        Self { id: new_id(), started_ms: chrono::Utc::now().timestamp_millis(), ..Self::default() }
    }

    /// The keys that its matrix varies, each with this run's value. They are among its tags.
    pub fn matrix_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let tags = self.matrix.iter().flat_map(|_| &self.tags);
        tags.filter_map(|(tag, value)| Some((tag.strip_prefix(MatrixPlace::TAG_PREFIX)?, value.as_str())))
    }

    /// Whether it has all of `tags`. A matrix's key may go without its prefix.
    pub fn has_tags(&self, tags: &[(String, String)]) -> bool {
        tags.iter().all(|(tag, value)| {
            self.tags.get(tag) == Some(value) || self.matrix_values().any(|varied| varied == (tag, value))
        })
    }

    /// The adapter, if there is one, and then the scorers.
    pub fn steps_with_results(&self) -> impl Iterator<Item = &Step> {
        self.predict.iter().chain(&self.scorers)
    }

    /// Those, and then the simulated user.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.steps_with_results().chain(&self.user)
    }

    /// The number of slots that `rows` rows have, unless that makes too many calls.
    pub(crate) fn slots(&self, rows: usize) -> Result<usize, Error> {
        let slots = rows as u64 * u64::from(self.repeat);
        let calls = slots * self.steps_with_results().count().max(1) as u64;
        if calls > MAX_CALLS { Err(Error::TooLarge(self.id.clone())) } else { Ok(slots as usize) }
    }
}

/// An id for a run or a matrix.
pub fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// Where a run stands in its matrix, which has no record but its runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatrixPlace {
    /// The matrix's id.
    pub id: String,
    /// What the user called the matrix.
    pub name: Option<String>,
    /// From 0.
    pub place: usize,
    /// The number of its runs.
    pub runs: usize,
}

impl MatrixPlace {
    /// How the tags start that hold a run's values.
    pub const TAG_PREFIX: &str = "matrix.";

    /// Whether `reference` is the matrix's name, or the start of its id.
    pub(crate) fn is_called(&self, reference: &str) -> bool {
        self.name.as_deref() == Some(reference) || self.id.starts_with(reference)
    }
}

/// How far a run got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// A process is writing it.
    Running,
    /// Its process ended early; `resume` continues it.
    Interrupted,
    /// Every row has a result from every scorer, which may be an error.
    Finished,
    /// Its data was malformed. It has no metrics.
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Where a run's rows came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dataset {
    /// A path, `-`, `run:ID`, `mlflow:/…`, or a word for data in memory.
    pub source: String,
    /// The number of rows, once all are stored.
    pub rows: Option<u64>,
    /// The [`RowsDigest`](crate::RowsDigest) of `rows.jsonl`, once all rows are stored.
    pub digest: Option<String>,
    /// The same of each row's id, inputs and expectations alone. Runs that share it pair row by row, with no need to read
    /// their rows. A run that was resumed before it had all its rows has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cases_digest: Option<String>,
    /// The column mapping.
    pub map: IndexMap<String, String>,
    /// The `--limit`.
    pub limit: Option<u64>,
    /// The `--sample`.
    pub sample: Option<u64>,
    /// The part of the dataset that this run holds.
    pub shard: Option<Shard>,
    /// The digest that the rows of all shards have together.
    pub unsharded_digest: Option<String>,
    /// The runs that were joined into this one, in order.
    pub parts: Vec<Part>,
    /// What MLflow said about the dataset that the rows came from.
    pub mlflow: Option<serde_json::Value>,
}

impl Dataset {
    /// Whether `other` is known to ask and expect the same, in the same order.
    pub fn has_same_cases(&self, other: &Self) -> bool {
        let is_shared = |own: &Option<String>, others: &Option<String>| own.is_some() && own == others;
        is_shared(&self.digest, &other.digest) || is_shared(&self.cases_digest, &other.cases_digest)
    }
}

/// One of the runs that were joined into another, with what it takes to score its rows as it did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// How many rows it had.
    pub rows: u64,
    /// Which they are. Without a shard, they follow those of the part before.
    pub shard: Option<Shard>,
    /// What its scorers' randomness derived from.
    pub seed: u64,
    /// What its scorers' clocks started at.
    pub started_ms: i64,
}

/// A scorer that did not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Its name.
    pub name: String,
    /// Why not.
    pub reason: String,
}

/// A metric that a plugin computed: `NAME/corpus` or a custom aggregation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Total {
    /// The metric's key.
    pub metric: String,
    /// The tag and label of its slice; none for the whole run.
    pub slice: Option<(String, String)>,
    /// The value, or why there is none.
    pub value: Result<f64, String>,
}
