//! `scorebox serve`: the engine's [`Live`](scorebox_engine::Live) scorers behind HTTP.
//!
//! [`serve`] accepts connections. Each request passes the `door`, has its `body` read within the limits, and is answered
//! by the `service`. `docs/reference/serve.md` is the manual.

mod body;
mod door;
mod guardrail;
mod listen;
mod metrics;
mod options;
mod reply;
mod service;

pub use listen::serve;
pub use options::ServeOptions;
