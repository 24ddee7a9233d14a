//! Makes the archive that a release carries.

use crate::archive::Archive;
use crate::{Error, Options, javascript, python};

const COMPRESSION_LEVEL: i32 = 12;

/// An archive for [`carry`](crate::carry), while it is being packed.
#[derive(Default)]
pub struct Packer(Archive);

impl Packer {
    /// Adds the runtimes of both languages, and gives their bytes.
    pub fn add_runtimes(&mut self, options: &Options) -> Result<[Vec<u8>; 2], Error> {
        let python = python::python_runtime(options)?;
        let javascript = javascript::javascript_runtime(options)?;
        self.add(&python::runtime_name(), &python)?;
        self.add(&javascript::runtime_name(), &javascript)?;
        Ok([python, javascript])
    }

    /// Adds the machine code of the component with `digest`.
    pub fn add_code(&mut self, digest: &str, code: &[u8]) -> Result<(), Error> {
        self.add(&format!("{digest}.cwasm"), code)
    }

    fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.0.add(name, &zstd::encode_all(bytes, COMPRESSION_LEVEL)?);
        Ok(())
    }

    /// The archive.
    pub fn finish(self) -> Vec<u8> {
        self.0.0
    }
}
