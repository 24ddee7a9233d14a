//! The one folder that a process may write in.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::show_at;

pub struct Scratch(TempDir);

impl Scratch {
    /// Its working directory starts with links to the files in `shown`.
    pub fn new(shown: Option<&Path>) -> io::Result<Self> {
        let scratch = Self(tempfile::Builder::new().prefix("scorebox-scratch-").tempdir()?);
        std::fs::create_dir(scratch.working_directory())?;
        if let Some(shown) = shown {
            show_at(&scratch.working_directory(), shown)?;
        }
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn working_directory(&self) -> PathBuf {
        self.path().join("work")
    }
}
