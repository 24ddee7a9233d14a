//! Makes the generic runtime with componentize-py, which sees nothing but a copy of the SDK.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use scorebox_assets::{File, PYTHON_SDK, WIT};

use super::archive::Archive;
use crate::cache::{self, Key};
use crate::{Error, Options, tool};

pub(super) const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const TIME_LIMIT: Duration = Duration::from_secs(900);
const INSTALL_PYTHON: &str = "apt-get install python3-pip, brew install python, or winget install Python.Python.3.14";

/// The runtime component, which is built on first use.
pub(super) fn component(options: &Options) -> Result<Vec<u8>, Error> {
    let key = Key::default().with(COMPONENTIZE_PY).with(WIT).with_files(modules());
    let folder = cache::folder(options, "python-runtime", key, |folder| {
        let stage = Stage::new(options)?;
        (options.notify)("Building the Python runtime; this happens once.");
        stage.componentize(WIT, "packed-runtime", "scorebox_runtime.app", &folder.join("runtime.wasm"))
    })?;
    Ok(fs_err::read(folder.join("runtime.wasm"))?)
}

/// The bytecode of the modules in `sources`, made by the guest's interpreter, which runs none of them.
pub(super) fn precompile(sources: &Archive, options: &Options) -> Result<Archive, Error> {
    let stage = Stage::new(options)?;
    fs_err::write(stage.sdk().join("sources.bin"), sources.bytes())?;
    let unused = stage.folder.path().join("unused.wasm");
    stage.componentize(
        "package scorebox:precompile; world empty {}",
        "empty",
        "scorebox_runtime.precompile",
        &unused,
    )?;
    Archive::read(&stage.sdk().join("compiled.bin"))
}

/// Unpacks wheels into the empty folder `target`. No code of theirs runs.
pub(super) fn pip_install(requirements: &[&str], target: &Path, options: &Options) -> Result<(), Error> {
    let listed = requirements.join(", ");
    if options.offline {
        return Err(Error::Offline(listed));
    }
    (options.notify)(&format!("Installing {listed} into the cache."));
    let mut pip = python(target)?;
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input", "--no-compile"]);
    pip.args(["--only-binary=:all:", "--target", ".", "--"]).args(requirements);
    match tool::run(&mut pip, INSTALL_PYTHON, TIME_LIMIT) {
        Err(Error::Tool { output, .. }) => Err(Error::Tool { tool: format!("installing wheels of {listed}"), output }),
        other => other.map(drop),
    }
}

/// The first Python on the path that has pip, which some virtual environments lack. It runs in `folder`, as it would
/// import modules from the user's.
fn python(folder: &Path) -> Result<Command, Error> {
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command.arg("-E").current_dir(folder);
        command
    };
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| ["python3", "python"].map(|name| folder.join(name)))
        .find(|program| tool::run(command(program).args(["-c", "import pip"]), INSTALL_PYTHON, TIME_LIMIT).is_ok())
        .map(|program| command(&program))
        .ok_or_else(|| Error::MissingTool { tool: "Python 3 with pip".into(), install: INSTALL_PYTHON.into() })
}

/// The SDK without its linters' settings.
fn modules() -> impl Iterator<Item = File> {
    PYTHON_SDK.files().filter(|file| file.path.ends_with(".py"))
}

/// A scratch copy of the SDK, with the tool that builds it.
struct Stage {
    folder: tempfile::TempDir,
    tool: PathBuf,
}

impl Stage {
    fn new(options: &Options) -> Result<Self, Error> {
        let tool = cache::folder(options, "componentize-py", Key::default().with(COMPONENTIZE_PY), |folder| {
            pip_install(&[COMPONENTIZE_PY], folder, options)
        })?;
        let stage = Self { folder: tempfile::tempdir()?, tool };
        for file in modules() {
            file.write_below(&stage.sdk())?;
        }
        Ok(stage)
    }

    fn sdk(&self) -> PathBuf {
        self.folder.path().join("sdk")
    }

    /// Imports `app` inside WebAssembly, and writes the snapshot to `output`.
    fn componentize(&self, wit: &str, world: &str, app: &str, output: &Path) -> Result<(), Error> {
        let root = self.folder.path();
        fs_err::write(root.join("world.wit"), wit)?;
        // Without a virtual environment, the tool would add the user's site-packages.
        fs_err::create_dir_all(root.join("empty/lib/python3.14/site-packages"))?;
        let mut command = python(&self.tool)?;
        command.env("VIRTUAL_ENV", root.join("empty")).args(["-c", "import componentize_py; componentize_py.script()"]);
        command.arg("--wit-path").arg(root.join("world.wit")).args(["--quiet", "--world", world, "componentize", app]);
        command.arg("--python-path").arg(self.sdk()).arg("--output").arg(output);
        tool::run(&mut command, INSTALL_PYTHON, TIME_LIMIT).map(drop)
    }
}
