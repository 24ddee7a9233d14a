//! Python's data as the engine reads it: an Arrow stream without a copy, or objects turned into JSON Lines on demand.

use std::io::{self, Cursor, Read};

use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyCapsule, PyDict, PyFloat, PyInt, PyIterator, PyList, PyString};
use scorebox_data::{MAX_DEPTH, Origin};

use crate::errors::DataError;

/// How much is written for each turn with the interpreter.
const BLOCK_BYTES: usize = 256 << 10;

/// `data` has Arrow's stream interface, or else is an iterable of rows.
pub fn origin(data: &Bound<'_, PyAny>) -> PyResult<Origin> {
    let Some(export) = data.getattr_opt("__arrow_c_stream__")? else {
        let lines = Lines { rows: data.try_iter()?.unbind(), count: 0, block: Cursor::default() };
        return Ok(Origin::Stream { name: "data".into(), reader: Box::new(lines) });
    };
    let capsule = export.call0()?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    #[expect(unsafe_code, reason = "Arrow's C interface passes a pointer")]
    // SAFETY: a capsule of this name holds a stream. `from_raw` moves it out and leaves a released one in its place.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    Ok(Origin::Arrow(Box::new(reader.map_err(|cause| DataError::new_err(format!("cannot read the table: {cause}")))?)))
}

struct Lines {
    rows: Py<PyIterator>,
    count: u64,
    block: Cursor<Vec<u8>>,
}

impl Lines {
    fn refill(&mut self, py: Python<'_>) -> PyResult<()> {
        self.block.set_position(0);
        let (block, mut rows) = (self.block.get_mut(), self.rows.bind(py).clone());
        block.clear();
        while block.len() < BLOCK_BYTES
            && let Some(row) = rows.next()
        {
            write_json(&row?, 0, block)?;
            block.push(b'\n');
            self.count += 1;
        }
        Ok(())
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            Python::attach(|py| self.refill(py))
                .map_err(|cause| io::Error::other(format!("the row at index {}: {cause}", self.count)))?;
        }
        self.block.read(buffer)
    }
}

/// Appends `value` as JSON. NaN, which is how pandas writes a missing value, becomes null.
pub fn write_json(value: &Bound<'_, PyAny>, depth: usize, out: &mut Vec<u8>) -> PyResult<()> {
    static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if depth > 2 * MAX_DEPTH {
        return Err(PyValueError::new_err("it is nested too deeply, or contains itself"));
    }
    if let Ok(text) = value.cast::<PyString>() {
        write_text(text, out);
    } else if let Ok(object) = value.cast::<PyDict>() {
        out.push(b'{');
        for (position, (key, item)) in object.iter().enumerate() {
            out.extend((position > 0).then_some(b','));
            write_text(&key.cast::<PyString>().cloned().or_else(|_| key.str())?, out);
            out.push(b':');
            write_json(&item, depth + 1, out)?;
        }
        out.push(b'}');
    } else if let Ok(list) = value.cast::<PyList>() {
        out.push(b'[');
        for (position, item) in list.iter().enumerate() {
            out.extend((position > 0).then_some(b','));
            write_json(&item, depth + 1, out)?;
        }
        out.push(b']');
    } else if value.is_none() {
        out.extend(b"null");
    } else if let Ok(flag) = value.cast::<PyBool>() {
        write(&flag.is_true(), out);
    } else if let Ok(number) = value.cast::<PyFloat>() {
        write(&number.value(), out);
    } else if value.is_instance_of::<PyInt>() {
        match value.extract::<i64>() {
            Ok(integer) => write(&integer, out),
            Err(_) => out.extend(value.call_method0("__int__")?.str()?.to_str()?.as_bytes()),
        }
    } else {
        let plain = PLAIN.import(value.py(), "scorebox._data", "plain")?;
        write_json(&plain.call1((value,))?, depth + 1, out)?;
    }
    Ok(())
}

fn write_text(text: &Bound<'_, PyString>, out: &mut Vec<u8>) {
    write(&text.to_str().map_or_else(|_| text.to_string_lossy(), Into::into), out);
}

fn write(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("text and numbers have a JSON form");
}
