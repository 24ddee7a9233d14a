//! The command line of scorebox: arguments in, terminal output and an exit code out.
//!
//! It is a library so that the Python package can offer the same command.

mod commands;
mod context;
mod flags;
mod outcome;
mod output_file;
mod progress;
mod refusal;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;
use scorebox_model::Redactor;
use scorebox_model::text::printable;

/// Evaluates LLM apps with sandboxed WebAssembly scorers.
#[derive(Parser)]
#[command(name = "scorebox", bin_name = "scorebox", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    /// Finished, and every gate passed.
    Success = 0,
    /// A gate or check failed on its value.
    GateFailed = 1,
    /// Bad usage, suite, data or plugin.
    BadInput = 2,
    /// The evaluation is incomplete.
    Incomplete = 3,
}

/// Runs the command in `arguments` and returns its exit code. `program` is the command that starts scorebox again.
pub fn main(arguments: impl IntoIterator<Item = OsString>, program: Vec<OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    if arguments.get(1).is_some_and(|command| command == context::COMPILE) {
        return scorebox_sandbox::compile_main();
    }
    context::set_program(program);
    let began_ms = chrono::Utc::now().timestamp_millis();
    let exit = execute(&arguments);
    if exit == Exit::BadInput {
        refusal::clean_up(&arguments, began_ms);
    }
    exit as u8
}

fn execute(arguments: &[OsString]) -> Exit {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            print_usage(&usage, arguments);
            return if usage.use_stderr() { Exit::BadInput } else { Exit::Success };
        }
    };
    cli.command.execute().unwrap_or_else(|error| {
        if terminal::Stream::has_lost_its_reader() {
            return Exit::Success;
        }
        context::learn_keys(arguments);
        let _ = writeln!(std::io::stderr(), "error: {}", printable(&format!("{error:#}")));
        Exit::BadInput
    })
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
