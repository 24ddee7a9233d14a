//! What runs a step's code. A [`Runner`] is a step with its [`Backend`]: a plugin in the sandbox, a script in a
//! confined process, or a [`Program`].

mod batching;
mod children;
mod command;
mod confined;
mod host;
mod interface;
mod interpreter;
mod lines;
mod marshal;
mod outlet;
mod outside;
mod partner;
mod plugins;
mod prediction;
mod process;
mod program;
mod program_config;
mod python;
mod reported;
mod reuse;
mod runner;
mod select;
mod services;
mod shaped;
mod subprocess;
mod validate;
mod wasm;

pub use batching::MAX_BATCH_BYTES;
pub use confined::{Confined, Interpreter};
pub use host::{check_delegated, feedback_json};
pub use interface::{Backend, Invocation, PureInstance};
pub use outlet::{Outcall, Outlet};
pub use outside::Outside;
pub use partner::Partner;
pub use plugins::{NEEDS_MLFLOW, NEEDS_PACKAGE, PluginFile, Plugins, builtin_entries, parts_of, refusal};
pub use prediction::{AppReply, new_span_id, new_trace_id};
pub use program::{Absent, Exchanged, Program, ProgramCall, Unsandboxed, needs_beside};
pub use program_config::{portable_config, program_config, working_folder};
pub use reuse::ReusedInstance;
pub use runner::{Attempt, Question, Runner};
pub use services::Services;
pub use subprocess::Subprocess;
pub use validate::check_name;
pub use wasm::Sandboxed;
