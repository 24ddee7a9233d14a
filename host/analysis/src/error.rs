use scorebox_model::spelled;

/// Why a run could not be analysed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The run folder could not be read.
    #[error(transparent)]
    Store(#[from] scorebox_store::Error),
    /// The results could not be written. The cause is a source, by which a caller knows a closed pipe.
    #[error("cannot write the results")]
    Io(#[from] std::io::Error),
    /// A gate is malformed, or could never be judged.
    #[error("gate `{gate}`: {problem}")]
    Gate {
        /// The gate as written.
        gate: String,
        /// What is wrong, and the fix.
        problem: String,
    },
    /// There are too few attempts at a task for a k.
    #[error("{0}")]
    Attempts(String),
    /// A scorer and labels have nothing to compare.
    #[error("{0}")]
    Calibration(String),
    /// Runs cannot be set against each other, or a run lacks the row that was asked for.
    #[error("{0}")]
    Mismatch(String),
    /// The run with this id was refused, or stopped at malformed data.
    #[error("run {0} failed and has no results; {advice}", advice = where_to_look(.0))]
    FailedRun(String),
}

fn where_to_look(id: &str) -> String {
    spelled!(
        "`scorebox show {id}` says why, and `scorebox runs` lists the others",
        "scorebox.load_run(\"{id}\").reason says why"
    )
}

/// Refuses a run that has no results to speak of.
pub(crate) fn require_results(run: &scorebox_store::Run) -> Result<(), Error> {
    match run.manifest().status {
        scorebox_store::Status::Failed => Err(Error::FailedRun(run.manifest().id.clone())),
        _ => Ok(()),
    }
}
