//! The compile child as a program of its own, for a host that cannot start itself again.

fn main() -> std::process::ExitCode {
    scorebox_sandbox::compile_main().into()
}
