//! One evaluation as the engine takes it, whichever front end asked for it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use scorebox_model::{MAX_REPEAT, MaxErrors, RunSettings, Shard, spelled};
use serde::Deserialize;

use crate::file::SuiteFile;
use crate::grant::GrantFlag;
use crate::keys::SuiteKeys;
use crate::limits::LimitSettings;
use crate::matrix::{Combination, combinations};
use crate::reference::{DataRef, PromptRef, RunRef};
use crate::spec::Spec;

const MAX_TURNS: u32 = 1000;

/// What the command line or a Python call adds to a suite file, or says in place of one.
///
/// Python's keywords are read straight into this, so a new field is one of them. It needs a flag too.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overrides {
    /// Whatever a suite file could say too.
    #[serde(flatten)]
    pub keys: SuiteKeys,
    /// Grants to scorers or plugins, by name.
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<GrantFlag>,
    /// Run only the scorers of these names.
    pub only: Vec<String>,
    /// Run only this part of the dataset.
    #[schemars(with = "Option<String>")]
    pub shard: Option<Shard>,
    /// Refuse a remote plugin that `scorebox.lock` does not pin.
    pub locked: bool,
    /// Download nothing.
    pub offline: bool,
}

/// An evaluation, checked as far as it can be without opening anything. [`SuiteKeys`] and [`Overrides`] explain its fields.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "each field is explained where the user sets it")]
pub struct RunRequest {
    pub data: Option<DataRef>,
    pub map: IndexMap<String, String>,
    pub limit: Option<u64>,
    pub sample: Option<u64>,
    pub shard: Option<Shard>,
    pub seed: u64,
    pub repeat: Option<u32>,
    pub answer: Option<String>,

    pub predict: Option<Spec>,
    /// The runs that it stands for, if it has a matrix.
    pub matrix: Vec<Combination>,
    pub user: Option<Spec>,
    /// What the adapter gets as its `prompt`, in place of what its SPEC says.
    pub prompt: Option<PromptRef>,
    pub scorers: Vec<Spec>,
    pub only: Vec<String>,
    pub model: Option<String>,
    pub limits: LimitSettings,
    pub allow: Vec<GrantFlag>,
    pub skip_unavailable: bool,
    pub locked: bool,
    pub offline: bool,

    pub name: Option<String>,
    pub tags: IndexMap<String, String>,
    /// Tags, each once and without `tags.`.
    pub slices: Vec<String>,
    pub gates: Vec<String>,
    pub max_errors: Option<MaxErrors>,
    pub baseline: Option<RunRef>,

    pub jobs: Option<usize>,
    /// Whether the user asked for the app's replies to be cached too.
    pub caches_app: bool,
    pub settings: RunSettings,
    pub suite_file: Option<PathBuf>,
}

impl RunRequest {
    /// `overrides` over `file`.
    pub fn new(file: Option<SuiteFile>, overrides: Overrides) -> Result<Self> {
        let Overrides { keys, allow, only, shard, locked, offline } = overrides;
        let (suite_file, keys) = match file {
            Some(file) => (Some(file.path), keys.over(file.keys)),
            None => (None, keys),
        };
        let folder = suite_file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let matrix = combinations(keys.matrix, keys.predict.as_ref(), folder)?;
        ensure!(keys.rate_limit.is_none_or(|rate| rate > 0.0), "`rate_limit` must be above 0 calls a second");
        ensure!(
            keys.repeat.is_none_or(|repeat| (1..=MAX_REPEAT).contains(&repeat)),
            "`repeat` must be from 1 to {MAX_REPEAT}"
        );
        ensure!(keys.name.as_deref() != Some("latest"), "`latest` already means the newest run; pick another name");
        ensure!(
            keys.user.is_none() || keys.predict.is_some() || !matrix.is_empty(),
            "a simulated user needs an app to talk to; name it with {}",
            spelled!("--predict", "`predict_fn`")
        );
        ensure!(
            keys.max_turns.is_none_or(|turns| (1..=MAX_TURNS).contains(&turns)),
            "`max_turns` must be from 1 to {MAX_TURNS}"
        );
        ensure!(
            keys.max_turns.is_none() || keys.user.is_some(),
            "`max_turns` is for a simulated user; add {}",
            spelled!("--user simulated_user", "user=\"simulated_user\"")
        );
        ensure!(!keys.k.contains(&0), "`k` is a number of attempts, so it must be 1 or more");
        let k = if keys.k.is_empty() && keys.attempts_by.is_some() { vec![1] } else { keys.k };
        let slices: IndexSet<String> =
            keys.slices.iter().map(|tag| tag.trim_start_matches("tags.").to_owned()).collect();
        let prompt = match &keys.predict {
            Some(adapter) => PromptRef::of(adapter)?,
            None => None,
        };
        Ok(Self {
            data: keys.data.as_deref().map(str::parse).transpose()?,
            map: keys.map,
            limit: keys.limit,
            sample: keys.sample,
            shard,
            seed: keys.seed.unwrap_or(0),
            repeat: keys.repeat,
            answer: keys.answer,
            predict: keys.predict,
            matrix,
            user: keys.user,
            prompt,
            scorers: keys.scorers,
            only,
            model: keys.model,
            limits: keys.limits,
            allow,
            skip_unavailable: keys.skip_unavailable.unwrap_or(false),
            locked,
            offline,
            name: keys.name,
            tags: keys.tags,
            slices: slices.into_iter().collect(),
            gates: keys.gates,
            max_errors: keys.max_errors,
            baseline: keys.baseline.as_deref().map(RunRef::from),
            jobs: keys.jobs,
            caches_app: keys.cache == Some(true),
            settings: RunSettings {
                concurrency: keys.concurrency,
                no_cache: keys.cache == Some(false),
                max_calls: keys.max_calls,
                max_tokens: keys.max_tokens,
                rate_limit: keys.rate_limit,
                prices: keys.prices,
                no_mlflow: keys.mlflow == Some(false),
                experiment: keys.experiment,
                mlflow_rows: keys.mlflow_rows,
                max_turns: keys.max_turns,
                attempts_by: keys.attempts_by.map(|tag| tag.trim_start_matches("tags.").to_owned()),
                k: k.into_iter().collect(),
                has_copied_predictions: false,
            },
            suite_file,
        })
    }

    /// The folder of the suite file, else the current one. It holds `scorebox.lock`.
    pub fn folder(&self) -> &Path {
        self.suite_file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// Whether its data, its baseline or its prompt is on MLflow's server.
    pub fn reads_mlflow(&self) -> bool {
        let prompts = self.matrix.iter().map(|combination| &combination.prompt).chain([&self.prompt]);
        matches!(self.data, Some(DataRef::Mlflow { .. } | DataRef::Run(RunRef::Mlflow(_))))
            || matches!(self.baseline, Some(RunRef::Mlflow(_)))
            || prompts.flatten().any(|prompt| matches!(prompt, PromptRef::Registered(_)))
    }

    /// The adapters, the scorers and the simulated user, as far as it has them.
    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        let varied = self.matrix.iter().map(|combination| &combination.predict);
        self.predict.iter().chain(varied).chain(&self.scorers).chain(&self.user)
    }

    /// The request for one run of its matrix.
    pub fn of_combination(&self, combination: &Combination) -> Self {
        let Combination { predict, prompt, .. } = combination.clone();
        Self { predict: Some(predict), prompt, matrix: Vec::new(), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_add_to_a_files_lists_and_replace_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("suite.toml");
        let text = "data = 'a.csv'\nscorers = ['bleu']\nslices = ['tags.topic']\nlimit = 5\nseed = 3\nskip_unavailable = true\n\
                    predict = { use = 'chat', prompt = 'prompt.md' }";
        fs_err::write(&path, text).unwrap();
        let keys = SuiteKeys {
            scorers: vec!["rouge".parse().unwrap()],
            slices: vec!["topic".into(), "lang".into()],
            limit: Some(9),
            skip_unavailable: Some(false),
            ..SuiteKeys::default()
        };
        let request =
            RunRequest::new(Some(SuiteFile::read(&path).unwrap()), Overrides { keys, ..Overrides::default() }).unwrap();
        assert_eq!(request.data, Some(DataRef::File(folder.path().join("a.csv"))));
        assert_eq!(request.prompt, Some(PromptRef::File(folder.path().join("prompt.md"))));
        assert_eq!(request.specs().map(|spec| &spec.source).collect::<Vec<_>>(), ["chat", "bleu", "rouge"]);
        assert_eq!(request.slices, ["topic", "lang"]);
        assert_eq!((request.limit, request.seed, request.skip_unavailable), (Some(9), 3, false));
    }
}
