//! Runs a native program that nobody vouches for.
//!
//! A [`Policy`] says what it may read. [`Process::start`] confines the process before the program's first instruction:
//! Landlock bounds its files, and seccomp all else, including whatever an older Landlock cannot. It is then spoken to in
//! [`Message`]s, runs only while an answer is awaited, and is watched meanwhile. `docs/concepts/security.md` lists the limits.

mod links;
mod policy;

pub use links::show_at;
pub use policy::{Message, Patience, Policy, Stop, Unavailable};

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use linux::{Process, check_available, confine_self};

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod elsewhere;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub use elsewhere::{Process, check_available, confine_self};
