//! Project chores, run as `cargo xtask COMMAND`.

mod plugins;
mod test;
mod tools;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [STAGE…]     install what is missing, then run the stages lint, unit and e2e
  plugins [NAME…]   rebuild the built-in plugins
  bench [ARG…]      run the benchmarks; --help lists them
  stress [NAME…]    kill, starve and fuzz scorebox
  release-check     install from git and from the packages, and use the result";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", stages)) => test::run_stages(stages),
        Some(("plugins", names)) => plugins::build(names),
        Some(("bench", arguments)) => test::bench(arguments),
        Some(("stress", arguments)) => test::stress(arguments),
        Some(("release-check", arguments)) => test::python_script("release/check.py", arguments),
        _ => bail!(USAGE),
    }
}
