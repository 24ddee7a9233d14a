//! Runs compilers and package managers.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Error;

/// Ample for a first build with many dependencies, or a slow download.
pub(crate) const BUILD_LIMIT: Duration = Duration::from_secs(30 * 60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Keeps a program that prints without end from filling the disk.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// Runs `command` for at most `limit` and returns its standard output.
///
/// `install` is the command line that the user is shown when the program is missing.
pub(crate) fn run(command: &mut Command, install: &str, limit: Duration) -> Result<String, Error> {
    let tool = Path::new(command.get_program()).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    // Files, unlike pipes, need no thread to drain them.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = match command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Error::MissingTool { tool, install: install.to_owned() });
        }
        spawned => spawned?,
    };
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let floods = stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_OUTPUT_BYTES;
        if floods || started.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            let output = format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20);
            return Err(if floods { Error::Tool { tool, output } } else { Error::Timeout { tool, limit } });
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    if status.success() { printed(stdout) } else { Err(Error::Tool { tool, output: printed(stderr)? }) }
}

fn printed(mut file: File) -> Result<String, Error> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
