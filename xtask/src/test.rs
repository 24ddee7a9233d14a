//! Everything that CI checks.

use std::process::Command;

use anyhow::{Result, bail};

use crate::tools::{self, root, run};

const STAGES: [&str; 3] = ["lint", "unit", "e2e"];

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
    for manifest in ["Cargo.toml", "plugins/Cargo.toml"] {
        run(&mut command(&format!("cargo fmt --all --check --manifest-path {manifest}")))?;
        let clippy = "cargo clippy --release --locked --workspace --all-targets";
        run(&mut command(&format!("{clippy} --manifest-path {manifest} -- -D warnings")))?;
    }
    for line in ["ruff check", "ruff format --check", "mypy", "npm ci --ignore-scripts", "npm run lint"] {
        run(&mut command_with_tools(line)?)?;
    }
    Ok(())
}

fn unit() -> Result<()> {
    crate::plugins::check_fresh()?;
    run(&mut command("cargo test --release --locked --workspace"))?;
    run(&mut command("cargo test --locked --workspace --manifest-path plugins/Cargo.toml"))
}

fn build() -> Result<()> {
    run(&mut command("cargo build --release --locked --workspace"))
}

fn end_to_end() -> Result<()> {
    build()?;
    run(&mut command_with_tools("pytest -q --numprocesses 2 --dist loadfile --durations 10")?)
}

/// Builds scorebox, and runs a Python script of the repository with the test tools at hand.
pub fn python_script(script: &str, arguments: &[String]) -> Result<()> {
    build()?;
    run(command_with_tools("python")?.arg(script).args(arguments))
}
