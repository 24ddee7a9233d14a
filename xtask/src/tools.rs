//! Finds the tools that tests and guest builds need, and installs those that are missing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const WASM_TARGET: &str = "wasm32-unknown-unknown";

/// A program that the tests run, and the Debian packages that provide it.
const SYSTEM_PROGRAMS: [(&str, &[&str]); 6] = [
    ("npm", &["nodejs", "npm"]),
    ("clang-19", &["clang-19", "lld-19", "wasi-libc", "libclang-rt-19-dev-wasm32"]),
    ("chromium", &["chromium", "fonts-dejavu-core"]),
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

/// The folder of a Rust that has the WebAssembly target, unless the one on `PATH` has it or can get it.
pub fn guest_rust() -> Result<Option<PathBuf>> {
    let library = Command::new("rustc").args(["--print", "target-libdir", "--target", WASM_TARGET]).output()?.stdout;
    let has_target = Path::new(String::from_utf8(library)?.trim()).is_dir();
    if has_target || (!folder().join("rust-wasm").exists() && succeeds("rustup", &["target", "add", WASM_TARGET])) {
        return Ok(None);
    }
    let packages = ["rust=1.96", "rust-std-wasm32-unknown-unknown=1.96"];
    conda("rust-wasm", "cargo", &packages, &format!("run `rustup target add {WASM_TARGET}`")).map(Some)
}

/// Makes `command` and its children use the Rust of [`guest_rust`].
pub fn use_guest_rust(command: &mut Command, mut folders: Vec<PathBuf>) -> Result<()> {
    if let Some(rust) = guest_rust()? {
        folders.push(rust);
        // conda-forge's Rust expects conda's own C compiler for build scripts.
        let linker = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", std::env::consts::ARCH.to_uppercase());
        command.env(linker, "cc").env_remove("CARGO").env_remove("RUSTC");
    }
    command.env("PATH", path_with(folders)?);
    Ok(())
}

/// A `cargo` that can build for WebAssembly.
pub fn guest_cargo() -> Result<Command> {
    let mut cargo = Command::new("cargo");
    use_guest_rust(&mut cargo, Vec::new())?;
    Ok(cargo)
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
