//! The command line of scorebox: arguments in, terminal output and an exit code out.
//!
//! It is a library so that the Python package can offer the same command.

mod commands;
mod context;
mod exit;
mod flags;
mod live_flags;
mod outcome;
mod progress;
mod refusal;
mod terminal;

use std::ffi::OsString;

use clap::Parser;
use scorebox_engine::ErrorKind;
use scorebox_model::Redactor;

use crate::commands::Cli;
use crate::exit::Exit;

/// Runs the command in `arguments` and returns its exit code. `program` is the command that starts scorebox again.
pub fn main(arguments: impl IntoIterator<Item = OsString>, program: Vec<OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    match arguments.get(1).and_then(|command| command.to_str()) {
        Some(context::COMPILE) => return scorebox_sandbox::compile_main(),
        Some(context::WORK) => return scorebox_engine::work_main(),
        _ => {}
    }
    context::set_program(program);
    let began_ms = chrono::Utc::now().timestamp_millis();
    let exit = execute(&arguments).unwrap_or_else(|kind| {
        refusal::clean_up(&arguments, began_ms);
        kind.into()
    });
    exit as u8
}

/// An error has been printed when its kind is returned.
fn execute(arguments: &[OsString]) -> Result<Exit, ErrorKind> {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            print_usage(&usage, arguments);
            return if usage.use_stderr() { Err(ErrorKind::Refused) } else { Ok(Exit::Success) };
        }
    };
    match cli.execute() {
        Ok(exit) => Ok(exit),
        Err(_) if terminal::Stream::has_lost_its_reader() => Ok(Exit::Success),
        Err(cause) => {
            let error = scorebox_engine::Error::from(cause);
            context::learn_keys(arguments);
            terminal::note(&format!("error: {error}"));
            Err(error.kind())
        }
    }
}

/// A complaint about an argument quotes it, and it may be a SPEC with a key.
fn print_usage(usage: &clap::Error, arguments: &[OsString]) {
    context::learn_keys(arguments);
    let text = usage.to_string();
    if usage.use_stderr() && Redactor::global().finds_any(&text) {
        terminal::note(text.trim_end());
    } else {
        let _ = usage.print();
    }
}
