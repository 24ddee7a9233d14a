//! Rust crates, through cargo.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::{Error, Options, tool, wasm};

const TARGET: &str = "wasm32-unknown-unknown";
const INSTALL: &str = "`curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- --target wasm32-unknown-unknown`";

/// What cargo says about each thing that it built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub(crate) fn build(folder: &Path, options: &Options) -> Result<Vec<u8>, Error> {
    // In the folder, so that its rust-toolchain.toml and .cargo/config.toml apply.
    let run = |command: &mut Command| tool::run(command.current_dir(folder), INSTALL, tool::BUILD_LIMIT);
    let library = run(Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
    if !Path::new(library.trim()).is_dir() {
        let install = format!("`rustup target add {TARGET}`");
        return Err(Error::MissingTool { tool: format!("Rust's {TARGET} target"), install });
    }

    (options.notify)(&format!("Compiling {} with cargo", folder.display()));
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--quiet",
        "--release",
        "--lib",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    let messages = run(cargo.args(options.offline.then_some("--offline")))?;

    let manifest = fs_err::canonicalize(folder.join("Cargo.toml"))?;
    let module = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| fs_err::canonicalize(&artifact.manifest_path).is_ok_and(|path| path == manifest))
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .ok_or_else(|| {
            Error::Source(format!(
                "{} builds no .wasm file; under [lib], add crate-type = [\"cdylib\"]",
                manifest.display()
            ))
        })?;
    wasm::component(&fs_err::read(module)?, "list its scorers in `scorebox_sdk::plugin![…]`")
}
