//! Finds Python, and unpacks wheels with its pip.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::{Error, Options, tool};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(1800);
pub(super) const INSTALL_PYTHON: &str =
    "apt-get install python3-pip, brew install python, or winget install Python.Python.3.14";

/// The `preferred` interpreter, that of the active virtual environment, and those on the path.
pub(super) fn interpreters(preferred: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let active = std::env::var_os("VIRTUAL_ENV").map(|folder| Path::new(&folder).join("bin"));
    let path: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let folders = active.into_iter().chain(path).filter(|folder| folder.is_absolute());
    let named = folders.flat_map(|folder| ["python3", "python"].map(|name| folder.join(name)));
    preferred.map(Path::to_owned).into_iter().chain(named)
}

#[derive(PartialEq)]
pub(super) enum Bytecode {
    Compiled,
    Skipped,
}

pub(super) struct Pip {
    pub(super) python: PathBuf,
    /// Python imports modules from the folder that it runs in, so that must be neither the user's nor a wheel's.
    empty_folder: tempfile::TempDir,
}

impl Pip {
    /// That of the first interpreter that has one, as some virtual environments do not.
    pub(super) fn find(preferred: Option<&Path>) -> Result<Self, Error> {
        let mut pip = Self { python: PathBuf::new(), empty_folder: tempfile::tempdir()? };
        for python in interpreters(preferred) {
            pip.python = python;
            let mut probe = pip.python_in(pip.empty_folder.path());
            if tool::run(probe.args(["-c", "import pip"]), INSTALL_PYTHON, TIME_LIMIT).is_ok() {
                return Ok(pip);
            }
        }
        Err(Error::MissingTool { tool: "Python 3 with pip".into(), install: INSTALL_PYTHON.into() })
    }

    pub(super) fn python_in(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.python);
        command.arg("-E").current_dir(folder);
        command
    }

    /// Unpacks wheels into the empty folder `target`, whose path is absolute. No code of theirs runs.
    pub(super) fn install(
        &self,
        requirements: &[&str],
        target: &Path,
        bytecode: Bytecode,
        options: &Options,
    ) -> Result<(), Error> {
        let listed = requirements.join(", ");
        if options.offline {
            return Err(Error::Offline(listed));
        }
        (options.notify)(&format!("Installing {listed} into the cache."));
        let mut pip = self.python_in(self.empty_folder.path());
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input"]);
        pip.arg(if bytecode == Bytecode::Compiled { "--compile" } else { "--no-compile" });
        pip.args(["--only-binary=:all:", "--target"]).arg(target).arg("--").args(requirements);
        match tool::run(&mut pip, INSTALL_PYTHON, TIME_LIMIT) {
            Err(Error::Tool { output, .. }) => {
                Err(Error::Tool { tool: format!("installing wheels of {listed}"), output })
            }
            other => other.map(drop),
        }
    }
}
