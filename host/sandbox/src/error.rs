use std::fmt::Display;

use scorebox_model::spelled;
use scorebox_model::text::excerpt;

use crate::MAX_PLUGIN_BYTES;

fn rebuild() -> String {
    spelled!("build it with `scorebox build`", "build it with scorebox")
}

/// Why bytes did not become a [`Plugin`](crate::Plugin). The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file is past [`MAX_PLUGIN_BYTES`].
    #[error("it is larger than {} MiB, the limit for a plugin; move its data into a folder that it may read", MAX_PLUGIN_BYTES >> 20)]
    TooLarge,
    /// The file is something else altogether.
    #[error("it is not a WebAssembly file; name the `.wasm` {which}", which = spelled!("that `scorebox build` wrote", "of a plugin that was built"))]
    NotWasm,
    /// The file is a module that was never wrapped as a component.
    #[error("it is a core WebAssembly module, not a component; {rebuild}, or wrap it with `wasm-tools component new`", rebuild = rebuild())]
    CoreModule,
    /// The file is native code.
    #[error(
        "it is precompiled machine code (a `.cwasm`), which no sandbox can check; use the `.wasm` that it was made from"
    )]
    Precompiled,
    /// The file ends inside a section.
    #[error("it is cut short; copy, download or build it again")]
    Truncated,
    /// The component does not validate, or uses a proposal that is off.
    #[error("it is not a component that scorebox can run ({0}); {rebuild}", rebuild = rebuild())]
    Invalid(String),
    /// The component exports no `setup` of our version.
    #[error("it does not export `scorebox:eval/setup@1` (it exports {found}); {rebuild}", rebuild = rebuild())]
    NotAPlugin {
        /// What it exports instead.
        found: String,
    },
    /// An import or export has our name and another type.
    #[error("it was built for another version of the plugin interface ({0}); {rebuild}", rebuild = rebuild())]
    WrongInterface(String),
    /// The component imports something that no plugin gets.
    #[error("it imports `{name}`, which scorebox does not offer; {fix}")]
    UnknownImport {
        /// The import.
        name: String,
        /// What to do instead.
        fix: &'static str,
    },
    /// The component declares too many memories or tables.
    #[error("it has {count} {what}, and a plugin may have {limit}; link it into fewer modules")]
    TooMany {
        /// What was counted.
        what: &'static str,
        /// How many it has.
        count: u32,
        /// How many it may have.
        limit: u32,
    },
    /// The compile child could not start, met a cap or crashed.
    #[error("it could not be compiled: {0}")]
    Compiler(String),
    /// wasmtime does not work on this machine.
    #[error("the sandbox could not start: {0}")]
    Engine(String),
}

/// An error and its causes as one safe line. They quote names that the plugin chose.
pub(crate) fn one_line(error: impl Display) -> String {
    excerpt(&format!("{error:#}"), 500)
}
