//! Tests of the crate's public interface. Those that need real files and other tools are in `tests/` at the root.

mod columns;
mod files;
mod literals;
mod other_tools;
mod other_traces;
mod properties;
mod reading;
mod trace_files;
mod traces;
mod transcripts;
mod views;

use scorebox_data::{Error, Mapper, Options, Origin, Reader, Selector, View, open};
use scorebox_model::{Failure, Need, Row};
use serde_json::Value;

fn mapped(map: &[(&str, &str)]) -> Options {
    Options { map: map.iter().map(|&(target, column)| (target.into(), column.into())).collect(), ..Options::default() }
}

/// Opens `content` as a file called `name`, which lasts as long as the folder that is returned.
fn opened(
    name: &str,
    content: impl AsRef<[u8]>,
    options: &Options,
) -> Result<(Reader, Mapper, tempfile::TempDir), Error> {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join(name), content).unwrap();
    let (reader, mapper) = open(Origin::Path(folder.path().join(name)), options)?;
    Ok((reader, mapper, folder))
}

/// Every row, and the notes.
fn read(name: &str, content: impl AsRef<[u8]>, options: &Options) -> Result<(Vec<Row<'static>>, String), Error> {
    let (mut reader, mapper, _folder) = opened(name, content, options)?;
    let mut rows = Vec::new();
    while let Some(batch) = reader.next_batch(100, 1 << 20)? {
        for index in 0..batch.len() {
            rows.push(mapper.row(&batch, index)?.into_owned());
        }
    }
    Ok((rows, mapper.notes().join("\n")))
}

fn rows_with(name: &str, content: impl AsRef<[u8]>, options: &Options) -> Value {
    serde_json::to_value(read(name, content, options).unwrap().0).unwrap()
}

fn rows(name: &str, content: impl AsRef<[u8]>) -> Value {
    rows_with(name, content, &Options::default())
}

#[track_caller]
fn assert_refused(name: &str, content: impl AsRef<[u8]>, expected: &str) {
    let message = read(name, content, &Options::default()).unwrap_err().to_string();
    assert!(message.contains(name) && message.contains(expected), "{message}");
}

fn need(field: &str) -> Need {
    Need { field: field.parse().unwrap(), required: true }
}

/// One derived field of a row.
fn context(row: &Row<'_>, field: &str) -> Result<Value, Failure> {
    let view = View::new(row, None);
    Ok(match view.arguments(&Selector::new(&[need(field)]))?.context[0].value {
        scorebox_model::Value::Text(text) => text.into(),
        scorebox_model::Value::Json(json) => serde_json::from_str(json).unwrap(),
    })
}
