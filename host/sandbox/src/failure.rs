//! Turns what went wrong in a guest into a [`Failure`] of bounded size with an honest code.

use std::io;

use scorebox_model::text::excerpt;
use scorebox_model::{Failure, code, spelled};
use wasmtime::component::ResourceTableError;
use wasmtime::{Error, OutOfMemory, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::budget::{out_of_time, too_much_output};
use crate::error::one_line;
use crate::state::{MAX_HOST_RESOURCES, State};

const MAX_CODE_BYTES: usize = 64;
const MAX_MESSAGE_BYTES: usize = 2 << 10;
const MAX_DETAILS_BYTES: usize = 16 << 10;

/// The failure of a call that the sandbox ended.
#[cold]
pub(crate) fn stopped(error: &Error, state: &State) -> Failure {
    let crashed = |how: String| Failure::new(code::TRAP, format!("the plugin {how}"));
    let mut failure = match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => state.budget.out_of_fuel(),
        Some(Trap::Interrupt) => out_of_time(state.budget.timeout_ms),
        Some(Trap::StackOverflow) => crashed("overflowed its stack; it may recurse without end".into()),
        // This is how a panic, an abort or an uncaught exception ends, and the reason was printed just before.
        Some(Trap::UnreachableCodeReached) if let Some(line) = state.console.text().lines().last() => {
            crashed(format!("crashed after printing: {}", excerpt(line, 300)))
        }
        Some(trap) => crashed(format!("crashed ({trap})")),
        None if let Some(failure) = error.downcast_ref::<Failure>() => failure.clone(),
        None if let Some(I32Exit(status)) = error.downcast_ref() => crashed(format!("exited with status {status}")),
        None if let Some(ResourceTableError::Full) = error.downcast_ref() => {
            let message = format!("the plugin holds {MAX_HOST_RESOURCES} handles to files, streams and timers at once");
            Failure::new(code::MEMORY_LIMIT, format!("{message}, which is a fixed limit; have it close some"))
        }
        None if is_out_of_memory(error) => {
            let options = spelled!("--jobs or --concurrency", "`jobs` or `concurrency`");
            let message = format!("the system has no memory left for the plugin; lower {options}");
            Failure::new(code::MEMORY_LIMIT, message)
        }
        // wasmtime keeps the type of this error to itself. The tests pin its wording.
        None if error.root_cause().to_string().contains("fuel allocated for hostcalls") => {
            too_much_output(state.budget.output_bytes)
        }
        None => crashed(format!("was stopped: {}", one_line(error.root_cause()))),
    };
    if failure.code == code::TRAP {
        failure.details = error.downcast_ref::<WasmBacktrace>().map(|trace| head(trace.to_string(), MAX_MESSAGE_BYTES));
    }
    with_console(failure, state)
}

/// A failure that a plugin reported itself, cut to size and without a code that only the host may give.
#[cold]
pub fn reported(Failure { code, message, details }: Failure) -> Failure {
    let code = head(code, MAX_CODE_BYTES);
    // What a reader would take for the code, whatever blanks or invisible characters pad it.
    let letters = code.trim_matches(|c: char| !c.is_alphanumeric());
    let is_allowed = !letters.is_empty() && !code::HOST_ONLY.iter().any(|own| own.eq_ignore_ascii_case(letters));
    Failure {
        code: if is_allowed { code } else { code::SCORER_ERROR.to_owned() },
        message: head(message, MAX_MESSAGE_BYTES),
        details: details.map(|details| tail(details, MAX_DETAILS_BYTES)),
    }
}

pub(crate) fn with_console(failure: Failure, state: &State) -> Failure {
    with_printed(failure, &state.console.text())
}

/// Adds what a plugin printed during the call to the details.
pub fn with_printed(mut failure: Failure, printed: &str) -> Failure {
    if !printed.is_empty() {
        let before = failure.details.map(|details| format!("{}\n\n", details.trim_end())).unwrap_or_default();
        failure.details = Some(format!("{before}The plugin printed:\n{printed}"));
    }
    failure
}

/// Whether the system, and not a limit of ours, refused memory.
pub(crate) fn is_out_of_memory(error: &Error) -> bool {
    #[cfg(unix)]
    if error.downcast_ref() == Some(&rustix::io::Errno::NOMEM) {
        return true;
    }
    error.is::<OutOfMemory>()
        || error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::OutOfMemory)
}

fn head(text: String, bytes: usize) -> String {
    if text.len() <= bytes { text } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

fn tail(text: String, bytes: usize) -> String {
    if text.len() <= bytes { text } else { format!("…{}", &text[text.ceil_char_boundary(text.len() - bytes)..]) }
}
