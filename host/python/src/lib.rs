//! The native module of the scorebox Python package.
//!
//! A `Request` is an evaluation, described in JSON, and `stored` has the functions on runs that exist. Each call does
//! its work in a `Session`. The package's Python code only translates: MLflow's objects into that description, and the
//! summary into a result.

mod callbacks;
mod errors;
mod live;
mod request;
mod results;
mod rows;
mod session;
mod stored;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;
use scorebox_model::text::FrontEnd;

// Rows are allocated on one thread and freed on another, which is slow with the system allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line and returns its exit code. `program` is the command that starts it again.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    FrontEnd::CommandLine.speak();
    let exit = py.detach(|| scorebox::main(arguments, program));
    FrontEnd::Python.speak();
    // Rust does this at its own exit only.
    let _ = std::io::stdout().flush();
    exit
}

#[pymodule]
fn _scorebox(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[cfg(feature = "carried")]
    scorebox_engine::carry(include_bytes!(env!("SCOREBOX_RUNTIMES")));
    FrontEnd::Python.speak();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("OPTIONS", request::option_names())?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(stored::calibrate, module)?)?;
    module.add_function(wrap_pyfunction!(stored::compare, module)?)?;
    module.add_function(wrap_pyfunction!(stored::load_run, module)?)?;
    module.add_function(wrap_pyfunction!(stored::report, module)?)?;
    module.add_function(wrap_pyfunction!(stored::resume, module)?)?;
    module.add_function(wrap_pyfunction!(stored::sync, module)?)?;
    module.add_class::<callbacks::Functions>()?;
    module.add_class::<callbacks::Reply>()?;
    module.add_class::<callbacks::Requests>()?;
    module.add_class::<request::Request>()?;
    module.add_class::<results::Judgement>()?;
    module.add_class::<results::Matrix>()?;
    module.add_class::<results::Run>()?;
    module.add_class::<live::Scorers>()
}
