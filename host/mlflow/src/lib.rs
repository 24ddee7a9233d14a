//! A client for MLflow's REST API.
//!
//! A [`Client`] uploads a run folder so that it looks like a run of `mlflow.genai.evaluate()` (see [`Upload`]),
//! downloads datasets, traces and runs as rows, and reads and writes the dataset and prompt registries.
//! `docs/reference/mlflow.md` is the manual.

mod assessment;
mod attachments;
mod client;
mod databricks;
mod datasets;
mod download;
mod error;
mod follow;
mod import;
mod names;
mod params;
mod prompts;
mod rows;
mod runs;
mod settings;
mod text;
mod traces;
mod upload;
mod version;

pub use client::Client;
pub use datasets::{Dataset, Merged, Records};
pub use download::Downloaded;
pub use error::Error;
pub use follow::{Follower, LiveTrace, Scored};
pub use names::check_metric_name;
pub use prompts::{Prompt, PromptSummary};
pub use runs::RemoteRun;
pub use upload::{Progress, TraceIds, Upload, UploadOptions, Uploaded, logged_run_id};
