//! `mlflow.json`, which says where a run was logged. It may come from elsewhere, so it chooses no server, and the
//! run that it names is used only if that run names this folder's in turn.

use std::collections::BTreeSet;
use std::fs::TryLockError;
use std::path::Path;

use scorebox_model::RowChoice;
use scorebox_store::{Run, private};
use serde::{Deserialize, Serialize};

use super::options::UploadOptions;
use crate::error::{Error, Result};

const STATE: &str = "mlflow.json";
const LOCK: &str = "mlflow.lock";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub run_id: Option<String>,
    pub url: Option<String>,
    pub experiment: Option<String>,
    pub rows: RowChoice,
    pub leave_open: bool,
    /// The rows whose own traces were on the server already, and got their results there.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub assessed_in_place: BTreeSet<u32>,
}

impl State {
    /// A file that is missing or damaged costs only a search on the server.
    pub fn read(folder: &Path) -> Self {
        let bytes = fs_err::read(folder.join(STATE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Records `options` before the server is tried, so that a later upload knows them if this one fails.
    pub fn choose(folder: &Path, options: &UploadOptions) -> Result<Self> {
        let mut state = Self::read(folder);
        state.experiment = options.experiment.clone().or(state.experiment);
        state.rows = options.rows.unwrap_or(state.rows);
        state.leave_open |= options.leave_open;
        state.save(folder)?;
        Ok(state)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let draft = folder.join("mlflow.draft");
        refuse_link(&draft)?;
        private::write(&draft, &serde_json::to_vec_pretty(self).expect("the state has a JSON form"))?;
        Ok(fs_err::rename(draft, folder.join(STATE))?)
    }
}

/// The MLflow run that `run` was last uploaded to, in whole or in part.
pub fn logged_run_id(run: &Run) -> Option<String> {
    State::read(run.folder()).run_id.filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

/// Keeps a second upload of the folder out, as both might create a run.
pub(super) fn lock(folder: &Path) -> Result<std::fs::File> {
    let path = folder.join(LOCK);
    refuse_link(&path)?;
    let file = private::creating().read(true).append(true).open(path)?.into_file();
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::Usage("another scorebox process is uploading this run".to_owned())),
        Err(TryLockError::Error(cause)) => Err(cause.into()),
    }
}

fn refuse_link(path: &Path) -> Result<()> {
    if path.is_symlink() {
        return Err(Error::Usage(format!("{} is a symbolic link; delete it and try again", path.display())));
    }
    Ok(())
}
