//! Write scorebox scorers and adapters in Rust.
//!
//! A scorer is a function under [`macro@scorer`]. Its parameters say which parts of a row it reads, its doc comment
//! describes it, and it stays an ordinary function that unit tests can call. [`plugin!`] exports it.
//!
//! ```
//! use scorebox_sdk::{config, plugin, scorer};
//!
//! #[config]
//! struct Config {
//!     /// The least number of links.
//!     #[serde(default)]
//!     minimum: usize,
//! }
//!
//! /// True when the answer links enough sources.
//! #[scorer]
//! fn cites_sources(answer: &str, config: &Config) -> bool {
//!     answer.matches("https://").count() >= config.minimum
//! }
//!
//! plugin![cites_sources];
//! # fn main() { assert!(cites_sources("See https://example.com", &Config { minimum: 1 })); }
//! ```
//!
//! A scorer that prepares something once, or whose [`Plan`] depends on its config, implements [`Scorer`] instead.
//! It reads a [`Row`] and returns [`Feedback`] or a [`Failure`]. [`Adapter`] is the same for calling an app.
//! [`host`] reaches models and servers, [`code`] runs a model's code, and [`trace`] has the types of what is derived from traces.
//! [`FieldPath`], [`path`] and [`template`] read a config's paths and `{{ variables }}` as the built-ins do.

#[cfg(any(target_arch = "wasm32", test))]
mod allocator;
#[doc(hidden)]
pub mod bindings;
pub mod code;
#[doc(hidden)]
pub mod component;
mod entry;
mod failure;
mod feedback;
mod field_path;
pub mod host;
mod packed;
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
mod panic;
mod plan;
mod plugin;
mod prediction;
mod row;
pub mod trace;
mod value;

pub use entry::{Adapter, Entry, Export, NoConfig, Scorer};
pub use failure::{Failure, Result};
pub use feedback::{Feedback, IntoFeedback, Outcome};
pub use field_path::FieldPath;
pub use plan::{Capabilities, FeedbackPlan, Plan};
pub use plugin::Plugin;
pub use prediction::{IntoPrediction, Prediction};
pub use row::Row;
pub use scorebox_sdk_macros::{adapter, config, scorer};
pub use scorebox_syntax::reasoning::without_reasoning;
pub use scorebox_syntax::{path, template};
pub use serde_json::json;
pub use value::Value;
pub use {schemars, serde, serde_json};
