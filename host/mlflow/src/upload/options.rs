use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use scorebox_model::RowChoice;

/// How far an upload is, counting each repeat of each row, whether it was chosen or passed over.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Those that are dealt with.
    pub done: u64,
    /// All of them.
    pub total: u64,
}

/// The choices of an upload. The run folder remembers the first three for the next one.
#[derive(Clone)]
pub struct UploadOptions {
    /// The experiment's name, in place of the one that the variables name.
    pub experiment: Option<String>,
    /// Which rows go up; all, unless an earlier upload chose otherwise.
    pub rows: Option<RowChoice>,
    /// Whether the caller, not we, ends the run that `MLFLOW_RUN_ID` names.
    pub leave_open: bool,
    /// Called from the upload's thread.
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// Shows the user a sentence, from that thread too.
    pub note: Arc<dyn Fn(&str) + Send + Sync>,
    /// Ends the upload early when set.
    pub stop: Arc<AtomicBool>,
}

impl Default for UploadOptions {
    fn default() -> Self {
        Self {
            experiment: None,
            rows: None,
            leave_open: false,
            progress: Arc::new(|_| ()),
            note: Arc::new(|_| ()),
            stop: Arc::default(),
        }
    }
}
