//! The engine as the commands use it.

use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::Result;
use scorebox_engine::{Engine, Setup};
use scorebox_store::Run;

static PROGRAM: OnceLock<Vec<OsString>> = OnceLock::new();

pub fn set_program(program: Vec<OsString>) {
    PROGRAM.get_or_init(|| program);
}

/// An engine on this folder, this environment and this terminal.
pub fn engine() -> Result<Engine> {
    let mut compiler = PROGRAM.get().cloned().unwrap_or_default();
    compiler.push("__compile".into());
    Ok(Engine::new(Setup::from_environment(compiler)?))
}

/// The run that the user named.
pub fn find_run(reference: &str) -> Result<Run> {
    engine()?.find_run(reference)
}
