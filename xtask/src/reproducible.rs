//! A cargo whose WebAssembly has the same bytes wherever it is built.
//!
//! A pinned compiler is not enough. Panic messages hold the paths of sources. And the order of functions follows
//! cargo's `-C metadata`, which covers the builder's platform by way of the procedural macros. No flag of cargo
//! replaces that value, so xtask stands between cargo and rustc.

use std::env;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::tools::{self, WASM_TARGET};

/// Set when cargo starts xtask in place of rustc.
const WRAPPING: &str = "SCOREBOX_XTASK_WRAPS_RUSTC";
const FLAGS: [&str; 2] = ["-Ctarget-feature=+simd128,+bulk-memory", "--cfg=getrandom_backend=\"custom\""];

/// The pinned cargo, with our flags in place of the user's.
pub fn cargo() -> Result<Command> {
    // With the `rust-src` component, rustc names its own folder where it would otherwise name its commit.
    let sysroot = tools::output(tools::pinned_rust("rustc")?.args(["--print", "sysroot"]))?;
    let version = tools::output(tools::pinned_rust("rustc")?.arg("-vV"))?;
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).context("rustc has no commit")?;
    let library = format!("--remap-path-prefix={}/lib/rustlib/src/rust=/rustc/{commit}", sysroot.trim());

    let mut cargo = tools::pinned_rust("cargo")?;
    cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("{}\x1f{library}", FLAGS.join("\x1f")));
    cargo.env("CARGO_INCREMENTAL", "0");
    cargo.env("RUSTC_WRAPPER", env::current_exe()?).env(WRAPPING, "1");
    Ok(cargo)
}

/// Whether this process was started by [`cargo`], to run rustc.
pub fn is_wrapping_rustc() -> bool {
    env::var_os(WRAPPING).is_some()
}

/// Runs the command line that cargo gave, with a package's name and version in place of all that is local.
pub fn run_rustc() -> Result<ExitCode> {
    let mut given = env::args_os().skip(1);
    let mut rustc = Command::new(given.next().context("cargo named no compiler")?);
    let mut arguments: Vec<OsString> = given.collect();
    let is_for_wasm = arguments.iter().any(|argument| argument == WASM_TARGET);
    let metadata = arguments.iter().position(|argument| argument.as_encoded_bytes().starts_with(b"metadata="));
    if is_for_wasm && let Some(position) = metadata {
        let package = format!("{}-{}", env::var("CARGO_PKG_NAME")?, env::var("CARGO_PKG_VERSION")?);
        arguments[position] = format!("metadata={package}").into();
        for variable in ["CARGO_MANIFEST_DIR", "OUT_DIR"] {
            if let Ok(folder) = env::var(variable) {
                arguments.push(format!("--remap-path-prefix={folder}={package}").into());
            }
        }
    }
    let status = rustc.args(arguments).status().context("cannot start rustc")?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
