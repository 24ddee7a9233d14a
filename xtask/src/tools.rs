//! Finds the tools that tests and guest builds need, and installs those that are missing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub const WASM_TARGET: &str = "wasm32-unknown-unknown";
/// The compiler of the built-in plugins. conda-forge must have it, with the WebAssembly target.
pub const PINNED_RUST: &str = "1.96.0";

/// A program that the tests run, and the Debian packages that provide it.
const SYSTEM_PROGRAMS: [(&str, &[&str]); 7] = [
    ("npm", &["nodejs", "npm"]),
    ("clang-19", &["clang-19", "lld-19", "wasi-libc", "libclang-rt-19-dev-wasm32"]),
    ("chromium", &["chromium", "fonts-dejavu-core"]),
    ("firefox-esr", &["firefox-esr"]),
    ("docker-registry", &["docker-registry"]),
    ("htpasswd", &["apache2-utils"]),
    ("java", &["default-jre-headless"]),
];

/// The repository's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository")
}

/// Where installed tools go.
pub fn folder() -> PathBuf {
    std::env::var_os("SCOREBOX_TOOLS").map_or_else(|| root().join("target/tools"), PathBuf::from)
}

/// Runs `command` and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let shown = std::iter::once(command.get_program()).chain(command.get_args()).collect::<Vec<_>>().join(" ".as_ref());
    let shown = shown.to_string_lossy();
    eprintln!("$ {shown}");
    let status = command.status().with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    Ok(())
}

/// What `command` prints.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start `{program}`"))?;
    ensure!(output.status.success(), "`{program}` failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn succeeds(program: &str, arguments: &[&str]) -> bool {
    let status = Command::new(program).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}

fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// `PATH` with `folders` in front.
pub fn path_with(folders: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&inherited)))?)
}

/// Installs conda-forge `packages` as the tool `name`, and returns the folder of their programs.
fn conda(name: &str, program: &str, packages: &[&str], otherwise: &str) -> Result<PathBuf> {
    let prefix = folder().join(name);
    if !prefix.join("bin").join(program).exists() {
        ensure!(is_on_path("micromamba"), "{otherwise}, or install micromamba so that this command can fetch it");
        run(Command::new("micromamba")
            .args(["create", "-q", "-y", "-c", "conda-forge", "-p"])
            .arg(&prefix)
            .args(packages))?;
    }
    Ok(prefix.join("bin"))
}

fn conda_rust_name() -> String {
    format!("rust-wasm-{PINNED_RUST}")
}

fn has_conda_rust() -> bool {
    folder().join(conda_rust_name()).join("bin/cargo").exists()
}

/// Makes `command` and its children use conda-forge's [`PINNED_RUST`], with `folders` before it on `PATH`.
fn use_conda_rust(command: &mut Command, mut folders: Vec<PathBuf>, otherwise: &str) -> Result<()> {
    let compiler = format!("rust={PINNED_RUST}");
    let library = format!("rust-std-{WASM_TARGET}={PINNED_RUST}");
    folders.push(conda(&conda_rust_name(), "cargo", &[&compiler, &library], otherwise)?);
    // conda-forge's Rust expects conda's own C compiler for build scripts.
    let linker = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", std::env::consts::ARCH.to_uppercase());
    command.env(linker, "cc").env_remove("CARGO").env_remove("RUSTC").env("PATH", path_with(folders)?);
    Ok(())
}

/// Gives `command` and its children the programs in `folders`, and any Rust that has the WebAssembly target.
pub fn use_guest_rust(command: &mut Command, folders: Vec<PathBuf>) -> Result<()> {
    let library = output(Command::new("rustc").args(["--print", "target-libdir", "--target", WASM_TARGET]))?;
    let has_target = Path::new(library.trim()).is_dir();
    if has_target || (!has_conda_rust() && succeeds("rustup", &["target", "add", WASM_TARGET])) {
        command.env("PATH", path_with(folders)?);
        return Ok(());
    }
    use_conda_rust(command, folders, &format!("run `rustup target add {WASM_TARGET}`"))
}

/// The `program` of [`PINNED_RUST`]. conda-forge repackages the release that rustup installs, so either will do.
pub fn pinned_rust(program: &str) -> Result<Command> {
    let install = ["toolchain", "install", PINNED_RUST, "--profile=minimal", "--no-self-update", "-t", WASM_TARGET];
    let can_use_conda = has_conda_rust() || is_on_path("micromamba");
    if !can_use_conda && succeeds("rustup", &install) {
        let mut command = Command::new("rustup");
        command.args(["run", PINNED_RUST, program]).env_remove("CARGO").env_remove("RUSTC");
        return Ok(command);
    }
    let otherwise = format!("the built-in plugins need Rust {PINNED_RUST}; run `rustup {}`", install.join(" "));
    let mut command = Command::new(program);
    use_conda_rust(&mut command, Vec::new(), &otherwise)?;
    Ok(command)
}

/// The folder of Go, unless one of version 1.25 or later is on `PATH`.
pub fn go() -> Result<Option<PathBuf>> {
    let version =
        Command::new("go").args(["env", "GOVERSION"]).output().map(|output| output.stdout).unwrap_or_default();
    let minor = String::from_utf8(version)?.trim().split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    if minor >= Some(25) {
        return Ok(None);
    }
    conda("go", "go", &["go-nocgo"], "install Go 1.25 or later").map(Some)
}

/// The programs' folder of a virtual environment that has `tests/requirements.txt`.
pub fn python() -> Result<PathBuf> {
    let environment = folder().join("venv");
    let requirements = root().join("tests/requirements.txt");
    let (wanted, installed) = (fs_err::read(&requirements)?, environment.join("requirements.txt"));
    if !fs_err::read(&installed).is_ok_and(|installed| installed == wanted) {
        run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
        // uv installs these in a quarter of pip's time.
        run(Command::new(environment.join("bin/pip")).args(["install", "-q", "uv"]))?;
        let mut install = Command::new(environment.join("bin/uv"));
        run(install
            .args(["pip", "install", "-q", "--compile-bytecode", "-r"])
            .arg(&requirements)
            .arg("-p")
            .arg(&environment))?;
        fs_err::write(installed, wanted)?;
    }
    Ok(environment.join("bin"))
}

/// Installs the missing ones of [`SYSTEM_PROGRAMS`].
pub fn system_programs() -> Result<()> {
    let missing = SYSTEM_PROGRAMS.iter().filter(|(program, _)| !is_on_path(program));
    let packages: Vec<&str> = missing.flat_map(|(_, packages)| packages.iter().copied()).collect();
    if packages.is_empty() {
        return Ok(());
    }
    ensure!(is_on_path("apt-get"), "the tests need your system's equivalent of: {}", packages.join(" "));
    let is_root = Command::new("id").arg("-u").output()?.stdout == b"0\n";
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "-y", "--no-install-recommends"]).args(packages))
}
