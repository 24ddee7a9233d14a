//! The engine's errors as the package's exceptions.

use pyo3::PyErr;
use scorebox_engine::{Error, ErrorKind};
use scorebox_model::text::printable;

pyo3::import_exception!(scorebox.errors, DataError);
pyo3::import_exception!(scorebox.errors, IncompleteError);
pyo3::import_exception!(scorebox.errors, RewardError);
pyo3::import_exception!(scorebox.errors, StorageError);
pyo3::import_exception!(scorebox.errors, UsageError);

pub fn exception(error: impl Into<Error>) -> PyErr {
    let error: Error = error.into();
    let message = printable(&error.to_string()).into_owned();
    match error.kind() {
        ErrorKind::Refused => UsageError::new_err(message),
        ErrorKind::BadData => DataError::new_err(message),
        ErrorKind::Io => StorageError::new_err(message),
        ErrorKind::Stopped => IncompleteError::new_err(message),
    }
}
