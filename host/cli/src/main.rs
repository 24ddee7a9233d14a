//! The `scorebox` command.

// Rows are allocated on one thread and freed on another, which is slow with the system allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(feature = "carried")]
    scorebox_engine::carry(include_bytes!(env!("SCOREBOX_RUNTIMES")));
    let program = std::env::current_exe().map_or_else(|_| "scorebox".into(), Into::into);
    scorebox::main(std::env::args_os(), vec![program]).into()
}
