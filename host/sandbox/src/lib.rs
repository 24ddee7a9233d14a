//! Loads, limits and calls plugins. This is the only crate that names wasmtime.
//!
//! A [`Sandbox`] turns bytes into a [`Plugin`], compiling them in a child process on first sight. A plugin makes
//! an [`Instance`], which blocks its thread, or an [`AsyncInstance`], which can await a [`Host`]. Whatever goes
//! wrong inside an instance comes back as a [`Failure`](scorebox_model::Failure). `docs/security.md` lists the limits.

mod allowance;
mod cache;
mod clock;
mod compile;
mod console;
mod engine;
mod error;
mod exports;
mod failure;
mod file;
mod guest;
mod host;
mod instance;
mod limiter;
mod linked;
mod plugin;
mod pool;
mod random;
mod sandbox;
mod state;
mod wasi;
mod wire;

pub use compile::compile_main;
pub use error::LoadError;
pub use file::{MAX_PLUGIN_BYTES, split_payload};
pub use host::{Host, HostFunction};
pub use instance::{AsyncInstance, Instance, Prediction};
pub use plugin::Plugin;
pub use sandbox::{Sandbox, Settings};
pub use state::{Entropy, Options};
