//! Systems without Landlock, where no process is ever started.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Message, Patience, Policy, Stop, Unavailable};

/// Always an error here.
pub fn check_available() -> Result<(), Unavailable> {
    Err(Unavailable("that needs Linux on x86-64 or Arm".into()))
}

/// Always an error here.
pub fn confine_self(_readable: Vec<PathBuf>, _scratch: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// There are none here.
pub enum Process {}

#[expect(missing_docs, reason = "as on Linux")]
impl Process {
    pub fn start(_policy: &Policy) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn exchange(&mut self, _kind: &str, _text: &str, _patience: &mut Patience<'_>) -> Result<Message, Stop> {
        match *self {}
    }

    pub fn take_printed(&mut self) -> Vec<u8> {
        match *self {}
    }

    pub fn peak_memory(&self) -> u64 {
        match *self {}
    }
}
