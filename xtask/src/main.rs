//! Project chores: tests, built-in plugins, benchmarks and release checks.
fn main() {}
