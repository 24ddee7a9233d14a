//! Makes the generic runtime with componentize-py, which sees nothing but a copy of the SDK.

use std::path::{Path, PathBuf};

use scorebox_assets::{File, INTERPRETER_WIT, PYTHON_SDK, WIT};

use super::free_lists::with_free_lists;
use super::imaging::with_memory_export;
use super::pip::{Bytecode, INSTALL_PYTHON, Pip, TIME_LIMIT};
use crate::archive::Archive;
use crate::cache::{self, Key};
use crate::{Error, Options, carried, tool};

pub(super) const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";

const NAME: &str = "python-runtime";

fn key() -> Key {
    Key::default().with(COMPONENTIZE_PY).with(WIT).with(INTERPRETER_WIT).with_files(modules())
}

/// What a release files the runtime under.
pub(crate) fn runtime_name() -> String {
    key().folder_name(NAME)
}

/// The runtime component, which is unpacked or built on first use.
pub fn component(options: &Options) -> Result<Vec<u8>, Error> {
    carried::runtime(options, NAME, key(), |_, output| {
        let stage = Stage::new(options)?;
        (options.notify)("Building the Python runtime; this happens once.");
        stage.componentize("scorebox:interpreter/python@1.0.0", "scorebox_runtime.app", output)?;
        let runtime = with_memory_export(with_free_lists(&fs_err::read(output)?)?)?;
        Ok(fs_err::write(output, runtime)?)
    })
}

/// `sources` with the bytecode of its modules, made by the guest's interpreter, which runs none of them.
pub(super) fn precompile(sources: &Archive, options: &Options) -> Result<Archive, Error> {
    let stage = Stage::new(options)?;
    fs_err::write(stage.sdk().join("sources.bin"), sources.bytes())?;
    let unused = stage.folder.path().join("unused.wasm");
    stage.componentize("scorebox:interpreter/empty@1.0.0", "scorebox_runtime.precompile", &unused)?;
    Archive::read(&stage.sdk().join("compiled.bin"))
}

/// The SDK without its linters' settings.
pub(super) fn modules() -> impl Iterator<Item = File> {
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
            Pip::find(None)?.install(&[COMPONENTIZE_PY], folder, Bytecode::Skipped, options)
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
    fn componentize(&self, world: &str, app: &str, output: &Path) -> Result<(), Error> {
        let root = self.folder.path();
        fs_err::create_dir_all(root.join("wit/deps"))?;
        fs_err::write(root.join("wit/world.wit"), format!("{INTERPRETER_WIT}\nworld empty {{}}"))?;
        fs_err::write(root.join("wit/deps/scorebox.wit"), WIT)?;
        // Without a virtual environment, the tool would add the user's site-packages.
        fs_err::create_dir_all(root.join("empty/lib/python3.14/site-packages"))?;
        let mut command = Pip::find(None)?.python_in(&self.tool);
        command.env("VIRTUAL_ENV", root.join("empty")).args(["-c", "import componentize_py; componentize_py.script()"]);
        command.arg("--wit-path").arg(root.join("wit")).args(["--quiet", "--world", world, "componentize", app]);
        command.arg("--python-path").arg(self.sdk()).arg("--output").arg(output);
        tool::run(&mut command, INSTALL_PYTHON, TIME_LIMIT).map(drop)
    }
}
