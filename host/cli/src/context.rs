//! The engine as the commands use it.

use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::Result;
use scorebox_engine::{Engine, Monitor, Setup};

use crate::terminal;

/// The hidden command that compiles a plugin in a process of its own.
pub const COMPILE: &str = "__compile";
/// The hidden command of the worker process of `serve` and `watch`.
pub const WORK: &str = "__work";

static PROGRAM: OnceLock<Vec<OsString>> = OnceLock::new();

pub fn set_program(program: Vec<OsString>) {
    PROGRAM.get_or_init(|| program);
}

/// Teaches the redactor the keys of a command that may have been refused before it had an engine.
pub fn learn_keys(arguments: &[OsString]) {
    // An engine learns those of the environment.
    let _ = engine();
    for argument in arguments {
        scorebox_model::secret::learn_keys_in(&argument.to_string_lossy());
    }
}

/// An engine on this folder, this environment and this terminal.
pub fn engine() -> Result<Engine> {
    engine_with(Monitor::new(terminal::note))
}

/// The same, watched by `monitor`.
pub fn engine_with(monitor: Monitor) -> Result<Engine> {
    Ok(Engine::new(Setup::from_environment(own_command(COMPILE))?, monitor))
}

/// What starts scorebox again with the command `name`.
pub fn own_command(name: &str) -> Vec<OsString> {
    let mut command = PROGRAM.get().cloned().unwrap_or_default();
    command.push(name.into());
    command
}
