//! Everything that CI checks.

use std::process::Command;

use anyhow::{Result, bail};

use crate::tools::{self, root, run};

const STAGES: [&str; 3] = ["lint", "unit", "e2e"];
const NPM_INSTALL: &str = "npm ci --ignore-scripts --no-audit --no-fund";

/// Runs `stages`, or all of them.
pub fn run_stages(stages: &[String]) -> Result<()> {
    let chosen: Vec<&str> = stages.iter().map(String::as_str).collect();
    tools::system_programs()?;
    for stage in if chosen.is_empty() { &STAGES } else { &chosen[..] } {
        match *stage {
            "lint" => lint()?,
            "unit" => unit()?,
            "e2e" => end_to_end()?,
            other => bail!("there is no stage `{other}`; the stages are {}", STAGES.join(", ")),
        }
    }
    Ok(())
}

/// `line`, split at spaces, to run in the repository's root.
fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(root());
    command
}

/// The same with Python, Go and a Rust for WebAssembly on `PATH`.
fn command_with_tools(line: &str) -> Result<Command> {
    let mut command = command(line);
    tools::use_guest_rust(&mut command, [tools::python()?].into_iter().chain(tools::go()?).collect())?;
    command.env("SCOREBOX_TOOLS", tools::folder());
    Ok(command)
}

fn lint() -> Result<()> {
    for workspace in [".", "plugins", "examples/rust-scorer", "examples/languages/rust"] {
        let manifest = format!("--manifest-path {workspace}/Cargo.toml");
        run(&mut command(&format!("cargo fmt --all --check {manifest}")))?;
        // The host's build scripts are the slow part, and the other stages have use for them in this profile.
        let options = if workspace == "." { "--release --locked" } else { "--target-dir plugins/target" };
        run(&mut command(&format!("cargo clippy {options} --workspace --all-targets {manifest} -- -D warnings")))?;
    }
    // These are checked apart, as their module names clash.
    for folder in ["host/python", "host/assets/sdk/python"] {
        run(command_with_tools("mypy")?.current_dir(root().join(folder)))?;
    }
    for line in ["mypy benches examples release", "mypy stress", "mypy action"] {
        run(&mut command_with_tools(line)?)?;
    }
    for line in ["ruff check", "ruff format --check", NPM_INSTALL, "npm run lint"] {
        run(&mut command_with_tools(line)?)?;
    }
    Ok(())
}

/// `line`, a cargo command, with overflow checks and quick builds for our own crates. The dependencies stay those
/// of the release build.
fn checked_cargo(line: &str) -> Result<Command> {
    let mut cargo = command(line);
    for entry in fs_err::read_dir(root().join("host"))? {
        let package = format!("scorebox-{}", entry?.file_name().display()).replace("-cli", "");
        for setting in ["opt-level=0", "debug-assertions=true", "overflow-checks=true"] {
            cargo.arg(format!("--config=profile.release.package.{package}.{setting}"));
        }
    }
    Ok(cargo)
}

fn unit() -> Result<()> {
    crate::plugins::check()?;
    run(&mut checked_cargo("cargo test --release --locked --workspace")?)?;
    run(&mut command("cargo test --locked --workspace --manifest-path plugins/Cargo.toml"))?;
    run(&mut command("cargo test --target-dir plugins/target --manifest-path examples/rust-scorer/Cargo.toml"))
}

/// Builds the binary as users of the source do, and the wheel as a release has it, with the runtimes in it.
fn build() -> Result<()> {
    run(&mut command("cargo build --release --locked"))?;
    let python = tools::python()?;
    let runtimes = root().join("target/runtimes.bin");
    run(Command::new(root().join("target/release/scorebox"))
        .arg("__pack")
        .arg(&runtimes)
        .env("SCOREBOX_CACHE_DIR", tools::folder().join("cache"))
        .env("PATH", tools::path_with([python.clone()])?))?;
    let arguments = "build --release --locked --features carried -m host/python/Cargo.toml --out target/wheels";
    run(Command::new(python.join("maturin"))
        .args(arguments.split(' '))
        .env("SCOREBOX_RUNTIMES", runtimes)
        .current_dir(root()))
}

fn end_to_end() -> Result<()> {
    build()?;
    run(&mut command(NPM_INSTALL))?;
    run(&mut command_with_tools("pytest -q --numprocesses 2 --dist loadfile --durations 10")?)
}

/// Type-checks the other platforms, and installs the last commit in each way that we ship it.
pub fn release_check(arguments: &[String]) -> Result<()> {
    tools::system_programs()?;
    run(command_with_tools("python release/check.py")?.args(arguments))
}

/// Runs the tests that install large programs and models.
pub fn services(arguments: &[String]) -> Result<()> {
    run(&mut command("cargo build --release --locked"))?;
    run(command_with_tools("pytest -q tests/services --override-ini python_files=check_*.py")?.args(arguments))
}

/// Builds the peer that has no sandbox, and runs the benchmarks.
pub fn bench(arguments: &[String]) -> Result<()> {
    // Naming scorebox too keeps the features of most dependencies as they are already compiled.
    let packages = "-p scorebox -p scorebox-native-bench --features scorebox-native-bench/native-checks";
    run(&mut command(&format!("cargo build --release --locked {packages} --bin native-bench")))?;
    tools::system_programs()?;
    build()?;
    run(command_with_tools("python benches/run.py")?.args(arguments))
}

/// Builds scorebox and its fuzzer with overflow checks, and runs the stress scenarios.
pub fn stress(arguments: &[String]) -> Result<()> {
    run(&mut checked_cargo("cargo build --release --locked --workspace --bin scorebox --example fuzz")?)?;
    run(command_with_tools("python stress/run.py")?.args(arguments))
}
