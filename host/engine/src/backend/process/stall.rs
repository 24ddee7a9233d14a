//! Seeing that a program will never reply, as all that it does is wait for its next request.

use std::io::PipeReader;

/// Whether process `id` reads from `input`, and neither it nor a descendant waits for anything else that can come.
#[cfg(target_os = "linux")]
pub fn waits_only_for(input: &PipeReader, id: u32) -> bool {
    use std::os::fd::AsRawFd;

    let pipe = std::fs::read_link(format!("/proc/self/fd/{}", input.as_raw_fd()));
    pipe.is_ok_and(|pipe| linux::readers_if_idle(id, &pipe).is_some_and(|readers| readers > 0))
}

/// Other systems do not say, and there the timeout finds it.
#[cfg(not(target_os = "linux"))]
pub fn waits_only_for(_input: &PipeReader, _id: u32) -> bool {
    false
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::path::Path;

    /// The threads of process `id` and its descendants that read `pipe`, if all the others wait only for each other.
    pub fn readers_if_idle(id: u32, pipe: &Path) -> Option<usize> {
        let mut readers = 0;
        for thread in fs::read_dir(format!("/proc/{id}/task")).ok()? {
            let thread = thread.ok()?.path();
            let (call, arguments) = blocked_call(&thread)?;
            match (call, &arguments[..]) {
                (libc::SYS_read, [file, ..]) if fs::read_link(thread.join(format!("fd/{file}"))).ok()? == pipe => {
                    readers += 1;
                }
                (libc::SYS_wait4 | libc::SYS_waitid, _) => {}
                // A lock, with no timeout.
                (libc::SYS_futex, [_, _, _, 0, ..]) => {}
                _ => return None,
            }
            for child in fs::read_to_string(thread.join("children")).ok()?.split_whitespace() {
                readers += readers_if_idle(child.parse().ok()?, pipe)?;
            }
        }
        Some(readers)
    }

    /// The number and arguments of the system call that a thread is in.
    fn blocked_call(thread: &Path) -> Option<(libc::c_long, Vec<u64>)> {
        let text = fs::read_to_string(thread.join("syscall")).ok()?;
        let mut words = text.split_whitespace();
        let call = words.next()?.parse().ok()?;
        let arguments = words.map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok());
        Some((call, arguments.collect::<Option<_>>()?))
    }
}
