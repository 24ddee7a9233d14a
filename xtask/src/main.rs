//! Project chores, run as `cargo xtask COMMAND`.

mod plugins;
mod reproducible;
mod test;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [STAGE…]     install what is missing, then run the stages lint, unit and e2e
  plugins [NAME…]   rebuild the built-in plugins
  check-plugins     rebuild them, and compare the bytes with the checked-in files
  bench [ARG…]      run the benchmarks; --help lists them
  stress [NAME…]    kill, starve and fuzz scorebox
  services [ARG…]   run the tests against real model servers, MLflows and toolchains
  release-check     type-check macOS and Windows, install in each way that we ship, and use the result";

fn main() -> Result<ExitCode> {
    if reproducible::is_wrapping_rustc() {
        return reproducible::run_rustc();
    }
    run_command()?;
    Ok(ExitCode::SUCCESS)
}

fn run_command() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", stages)) => test::run_stages(stages),
        Some(("plugins", names)) => plugins::build(names),
        Some(("check-plugins", [])) => plugins::check(),
        Some(("bench", arguments)) => test::bench(arguments),
        Some(("stress", arguments)) => test::stress(arguments),
        Some(("services", arguments)) => test::services(arguments),
        Some(("release-check", arguments)) => test::release_check(arguments),
        _ => bail!(USAGE),
    }
}
