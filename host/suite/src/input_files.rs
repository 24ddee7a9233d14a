//! The user's files that a run reads, which no output may replace.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use crate::reference::DataRef;
use crate::request::RunRequest;
use crate::spec::Spec;

impl RunRequest {
    /// The real paths of the suite file, the dataset, and each file that a SPEC names.
    pub fn input_files(&self) -> Vec<String> {
        let mut paths = vec![PathBuf::from(".env"), self.folder().join("scorebox.lock")];
        paths.extend(self.suite_file.clone());
        match &self.data {
            Some(DataRef::File(path)) => paths.extend(dataset_files(path)),
            Some(DataRef::Stdin) => paths.push("/dev/stdin".into()),
            _ => {}
        }
        for spec in self.specs() {
            paths.push(spec.folder.join(&spec.source));
            for value in spec.config.values() {
                add_named_files(spec, value, &mut paths);
            }
        }
        let files: IndexSet<String> = paths.iter().filter_map(|path| real_file(path)).collect();
        files.into_iter().collect()
    }
}

/// A folder or a pattern stands for the files in it.
fn dataset_files(path: &Path) -> Vec<PathBuf> {
    if let Ok(entries) = fs_err::read_dir(path) {
        return entries.flatten().map(|entry| entry.path()).collect();
    }
    match glob::glob(&path.to_string_lossy()) {
        Ok(matches) if !path.exists() => matches.flatten().collect(),
        _ => vec![path.to_owned()],
    }
}

/// Only a plugin knows which of its settings are paths, so any text that names a file counts.
fn add_named_files(spec: &Spec, value: &Value, paths: &mut Vec<PathBuf>) {
    match value {
        Value::String(text) => paths.push(spec.folder.join(text)),
        Value::Array(items) => items.iter().for_each(|item| add_named_files(spec, item, paths)),
        Value::Object(fields) => fields.values().for_each(|field| add_named_files(spec, field, paths)),
        _ => {}
    }
}

fn real_file(path: &Path) -> Option<String> {
    let real = path.canonicalize().ok()?;
    real.is_file().then(|| real.to_string_lossy().into_owned())
}
