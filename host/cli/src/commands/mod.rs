//! One module per command, each with its `Args` and an `execute`.

mod build;
mod calibrate;
mod compare;
mod completions;
mod dataset;
mod init;
mod merge;
mod new;
mod optimize;
mod prompt;
mod pull;
mod push;
mod report;
mod resume;
mod run;
mod runs;
mod runs_mlflow;
mod scorers;
mod show;
mod sync;
mod test;
mod update;
mod verify;

use crate::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Score a dataset or a suite
    Run(Box<run::Args>),
    /// Finish an interrupted run, or retry its errors
    Resume(resume::Args),
    /// Print a run's summary or its rows
    Show(show::Args),
    /// List runs, newest first, with their metrics side by side
    Runs(runs::Args),
    /// Compare two runs row by row
    Compare(compare::Args),
    /// Write a run as one HTML or Markdown file
    Report(report::Args),
    /// Measure a scorer against human labels
    Calibrate(calibrate::Args),
    /// Have a model improve the chat adapter's prompt
    Optimize(Box<optimize::Args>),
    /// Score a run's stored rows again and confirm its results
    Verify(verify::Args),
    /// Join the shards of one evaluation into one run
    Merge(merge::Args),
    /// Write a working suite and a few cases
    Init(init::Args),
    /// List the built-ins, or what a plugin offers, reads and asks for
    Scorers(scorers::Args),
    /// Start a plugin project
    New(new::Args),
    /// Build a plugin into one portable .wasm file
    Build(build::Args),
    /// Run a plugin's cases and check that it conforms
    Test(test::Args),
    /// Publish a plugin to an OCI registry
    Push(push::Args),
    /// Download a plugin
    Pull(pull::Args),
    /// Move the pins in scorebox.lock, and show what changed
    Update(update::Args),
    /// Upload a run to MLflow, or finish its upload
    Sync(sync::Args),
    /// Manage MLflow's evaluation datasets
    Dataset(dataset::Args),
    /// Manage MLflow's prompt registry
    Prompt(prompt::Args),
    /// Print shell completions
    Completions(completions::Args),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<Exit> {
        match self {
            Self::Run(args) => run::execute(*args),
            Self::Resume(args) => resume::execute(args),
            Self::Show(args) => show::execute(args),
            Self::Runs(args) => runs::execute(args),
            Self::Compare(args) => compare::execute(args),
            Self::Report(args) => report::execute(args),
            Self::Calibrate(args) => calibrate::execute(args),
            Self::Optimize(args) => optimize::execute(*args),
            Self::Verify(args) => verify::execute(args),
            Self::Merge(args) => merge::execute(args),
            Self::Init(args) => init::execute(args),
            Self::Scorers(args) => scorers::execute(args),
            Self::New(args) => new::execute(args),
            Self::Build(args) => build::execute(args),
            Self::Test(args) => test::execute(args),
            Self::Push(args) => push::execute(args),
            Self::Pull(args) => pull::execute(args),
            Self::Update(args) => update::execute(args),
            Self::Sync(args) => sync::execute(args),
            Self::Dataset(args) => dataset::execute(args),
            Self::Prompt(args) => prompt::execute(args),
            Self::Completions(args) => completions::execute(args),
        }
    }
}
