//! One module per command, each with its `Args` and an `execute`.

mod build;
mod calibrate;
mod clean;
mod compare;
mod completions;
mod dataset;
mod init;
mod merge;
mod new;
mod optimize;
mod pack;
mod prompt;
mod pull;
mod push;
mod report;
mod resume;
mod run;
mod runs;
mod runs_mlflow;
mod scorers;
mod serve;
mod show;
mod sync;
mod test;
mod update;
mod verify;
mod watch;

use clap::CommandFactory;

use crate::exit::Exit;

/// Evaluates LLM apps with sandboxed WebAssembly scorers.
#[derive(clap::Parser)]
#[command(name = "scorebox", bin_name = "scorebox", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Score a dataset or a suite
    Run(Box<run::Args>),
    /// Finish an interrupted run, or retry its errors
    Resume(resume::Args),
    /// Print a run's summary or its rows
    Show(show::Args),
    /// List runs, newest first, with their metrics side by side
    Runs(runs::Args),
    /// Compare two runs row by row, or rank more
    Compare(Box<compare::Args>),
    /// Write runs as one HTML or Markdown file
    Report(report::Args),
    /// Measure a scorer against human labels
    Calibrate(calibrate::Args),
    /// Have a model improve the chat adapter's prompt
    Optimize(Box<optimize::Args>),
    /// Score a run's stored rows again and confirm its results
    Verify(verify::Args),
    /// Join the shards of one evaluation into one run
    Merge(merge::Args),
    /// Score rows over HTTP, or act as LiteLLM's guardrail
    Serve(Box<serve::Args>),
    /// Score an MLflow experiment's traces as they arrive
    Watch(Box<watch::Args>),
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
    /// Free old runs and the cache, or show what they take
    Clean(clean::Args),
    /// Print shell completions
    Completions(completions::Args),
    /// Write the runtimes that a release carries
    #[command(name = "__pack", hide = true)]
    Pack(pack::Args),
}

impl Cli {
    pub fn execute(self) -> anyhow::Result<Exit> {
        match self.command {
            Command::Run(args) => run::execute(*args),
            Command::Resume(args) => resume::execute(args),
            Command::Show(args) => show::execute(args),
            Command::Runs(args) => runs::execute(args),
            Command::Compare(args) => compare::execute(*args),
            Command::Report(args) => report::execute(args),
            Command::Calibrate(args) => calibrate::execute(args),
            Command::Optimize(args) => optimize::execute(*args),
            Command::Verify(args) => verify::execute(args),
            Command::Merge(args) => merge::execute(args),
            Command::Serve(args) => serve::execute(*args),
            Command::Watch(args) => watch::execute(*args),
            Command::Init(args) => init::execute(args),
            Command::Scorers(args) => scorers::execute(args),
            Command::New(args) => new::execute(args),
            Command::Build(args) => build::execute(args),
            Command::Test(args) => test::execute(args),
            Command::Push(args) => push::execute(args),
            Command::Pull(args) => pull::execute(args),
            Command::Update(args) => update::execute(args),
            Command::Sync(args) => sync::execute(args),
            Command::Dataset(args) => dataset::execute(args),
            Command::Prompt(args) => prompt::execute(args),
            Command::Clean(args) => clean::execute(args),
            Command::Pack(args) => pack::execute(args),
            Command::Completions(args) => completions::execute(args, Self::command()),
        }
    }
}
