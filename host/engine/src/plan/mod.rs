//! From a request or a folder to a [`RunPlan`]. Whatever can be refused is refused here, before anything is paid for.

mod confine;
mod connect;
mod download;
mod earlier;
mod from_folder;
mod from_request;
mod grants;
mod only_scorers;
mod pace;
mod prompt;
mod resolve;
mod run_plan;
mod source;
mod stored;
#[cfg(test)]
mod tests;

pub use connect::{broker, connect, tracker};
pub use download::{download, remote};
pub use earlier::EarlierPredictions;
pub use from_folder::{Resumption, from_folder};
pub use from_request::{Caller, checked_manifest, find_baseline, from_request, on_source};
pub use only_scorers::{ScorerPlan, only_scorers};
pub use pace::Pace;
pub use prompt::{read_prompt, with_prompt};
pub use resolve::{Resolver, RowsFrom, default_limits};
pub use run_plan::{RunPlan, Runners};
pub use source::{Source, chunk_rows};
pub use stored::{stored_runner, totalling_runner};
