//! Loads, limits and calls plugins. This is the only crate that names wasmtime.
//!
//! A [`Sandbox`] turns bytes into a [`Plugin`], compiling them in a child process on first sight. A plugin makes
//! an [`Instance`], which blocks its thread, or an [`AsyncInstance`], which can await a [`Host`]. Whatever goes
//! wrong inside an instance comes back as a [`Failure`](scorebox_model::Failure). `docs/concepts/security.md` lists the limits.

mod budget;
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
mod host_imports;
mod image;
mod instance;
mod limiter;
mod linked;
mod mode;
mod options;
mod packed;
mod plugin;
mod pool;
mod random;
mod sandbox;
mod state;
mod surroundings;
mod ungranted;
mod wasi;
mod wasi_context;
mod wire;

pub use budget::{out_of_memory, out_of_time, too_much_output};
pub use cache::CACHE_FOLDER;
pub use clock::thread_time;
pub use compile::{compile_main, compile_portably};
pub use error::LoadError;
pub use failure::{reported, with_printed};
pub use file::{payload_of, split_payload};
pub use guest::{Answered, Prediction, Requests};
pub use host::{CodeRunner, Host, HostFunction};
pub use instance::{AsyncInstance, Instance};
pub use options::{Entropy, Options};
pub use packed::PackedRows;
pub use plugin::Plugin;
pub use sandbox::{Sandbox, SandboxSettings};
pub use surroundings::Surroundings;

/// The size of the largest plugin file, payload included. Read no more than this and one byte.
pub const MAX_PLUGIN_BYTES: usize = 128 << 20;
