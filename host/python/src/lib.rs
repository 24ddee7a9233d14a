//! The native module of the scorebox Python package.
//!
//! A [`Task`] is one use of the engine, described in JSON. The package's Python code only translates: MLflow's objects
//! into that description, and the summary into a result.

mod callbacks;
mod results;
mod rows;
mod task;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;
use scorebox_model::text::printable;
use task::Task;

// Rows are allocated on one thread and freed on another, which is slow with the system allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(scorebox.errors, DataError);
pyo3::import_exception!(scorebox.errors, UsageError);

fn exception(error: anyhow::Error) -> PyErr {
    let message = printable(&format!("{error:#}")).to_string();
    if error.is::<scorebox_data::Error>() { DataError::new_err(message) } else { UsageError::new_err(message) }
}

/// Runs the command line and returns its exit code. `program` is the command that starts it again.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    let exit = py.detach(|| scorebox::main(arguments, program));
    // Rust does this at its own exit only.
    let _ = std::io::stdout().flush();
    exit
}

#[pymodule]
fn _scorebox(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_class::<Task>()?;
    module.add_class::<results::Run>()?;
    module.add_class::<results::Scorer>()
}
