//! What runs a step's code. A [`Runner`] is a step with its [`Backend`]: a plugin in the sandbox, or a [`Program`].

mod command;
mod host;
mod interface;
mod plugins;
mod prediction;
mod process;
mod program;
mod python;
mod reported;
mod reuse;
mod runner;
mod select;
mod subprocess;
mod validate;
mod wasm;

pub use host::{check_delegated, reply, select};
#[cfg(test)]
pub use interface::Invocation;
pub use interface::{Backend, PureInstance};
pub use plugins::{PluginFile, Plugins, builtin_entries, parts_of, refusal};
#[cfg(test)]
pub use prediction::AppReply;
pub use program::{Absent, Exchanged, Program, ProgramCall, Unsandboxed};
pub use reuse::ReusedInstance;
pub use runner::{Attempt, Runner};
pub use subprocess::{Subprocess, portable_config, program_config, working_folder};
pub use validate::check_name;
pub use wasm::Sandboxed;
