//! Reading `suite.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use toml::Spanned;

use crate::keys::SuiteKeys;
use crate::reference::DataRef;
use crate::spec::Spec;
use crate::table::{explain, from_toml};

/// A suite file, with its paths made relative to the current folder.
#[derive(Clone, Debug)]
pub struct SuiteFile {
    /// Where it is. `scorebox.lock` lies beside it.
    pub path: PathBuf,
    /// What it says.
    pub keys: SuiteKeys,
}

/// The keys of a suite file that hold SPECs, with their places.
#[derive(Deserialize)]
struct SpecKeys {
    predict: Option<Spanned<toml::Value>>,
    user: Option<Spanned<toml::Value>>,
    #[serde(default)]
    scorers: Vec<Spanned<toml::Value>>,
}

impl SuiteFile {
    /// Whether `path` names a suite file rather than a dataset.
    pub fn is_meant(path: &str) -> bool {
        Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    }

    /// Why `path`, which was taken for a dataset, may have been meant as a suite.
    pub fn advice_on(path: &Path) -> Option<String> {
        let ending = path.extension()?.to_str()?.to_lowercase();
        ["yaml", "yml", "json"].contains(&ending.as_str()).then(|| {
            format!("{} was read as a dataset: a suite is written in TOML, and its name ends in .toml", path.display())
        })
    }

    /// An error names the line.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs_err::read_to_string(path)?;
        let place = |offset: usize| format!("{}, line {}", path.display(), text[..offset].split('\n').count());
        let located = |cause: toml::de::Error| {
            anyhow!("{}: {}", place(cause.span().map_or(0, |span| span.start)), explain(cause.message().trim_end()))
        };
        let mut keys: SuiteKeys = toml::from_str(&text).map_err(located)?;
        let specs: SpecKeys = toml::from_str(&text).map_err(located)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let read_spec = |value: Spanned<toml::Value>| {
            let start = value.span().start;
            Spec::from_value(from_toml(value.into_inner()), folder).with_context(|| place(start))
        };
        keys.predict = specs.predict.map(read_spec).transpose()?;
        keys.user = specs.user.map(read_spec).transpose()?;
        keys.scorers = specs.scorers.into_iter().map(read_spec).collect::<Result<_>>()?;
        if let Some(data) = &mut keys.data
            && matches!(data.parse(), Ok(DataRef::File(_)))
        {
            *data = folder.join(&*data).to_string_lossy().into_owned();
        }
        if let Some(baseline) = &mut keys.baseline
            && folder.join(&*baseline).is_dir()
        {
            *baseline = folder.join(&*baseline).to_string_lossy().into_owned();
        }
        Ok(Self { path: path.to_owned(), keys })
    }
}
