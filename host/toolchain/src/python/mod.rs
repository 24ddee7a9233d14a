//! Python scorers and adapters.
//!
//! A plugin is the one generic runtime, the script's declared packages, and a payload: the entry file, the modules of
//! its project that it imports, and the data files that were named. None of that code runs on the host. The payload can
//! also be taken out again, as a [`Script`] for a [`NativePython`].

mod build;
mod dependencies;
mod free_lists;
mod imaging;
mod imports;
mod metadata;
mod native;
mod pip;
mod project;
mod runtime;
mod script;
mod sources;

pub(crate) use build::build;
pub use native::{NativePython, Packages};
pub use project::project_of;
pub use runtime::component as python_runtime;
pub(crate) use runtime::runtime_name;
pub use script::Script;
