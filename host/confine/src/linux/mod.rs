#![expect(unsafe_code, reason = "confining a process is done in system calls")]

mod files;
mod process;
mod scratch;
mod spawn;
mod syscalls;
mod watch;

pub use process::Process;
pub use spawn::{check_available, confine_self};
