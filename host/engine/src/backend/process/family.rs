//! A program and all that it starts. They end together, and they end with scorebox, however that ends.
//!
//! After `kill -9` no code of ours runs, so a small shell does the killing once its pipe from us closes.
//! `PR_SET_PDEATHSIG` would not do: it misses grandchildren, and fires when the spawning thread ends.

#[cfg(not(unix))]
pub use elsewhere::Family;
#[cfg(unix)]
pub use unix::Family;

#[cfg(unix)]
mod unix {
    use std::io::{self, PipeWriter, Write};
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::process::{Child, Command};

    /// Reads the process group, and waits for a second line or for the end of its input. A descendant that has left
    /// the group is known by the variable `$1` that it inherited, where there is a `/proc`.
    const WATCHDOG: &str = r#"
        trap '' HUP INT TERM
        read -r group && { read -r _ || kill -9 "-$group"; }
        for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
            file=${file#/proc/}
            kill -9 "${file%/environ}"
        done"#;

    pub struct Family {
        group: Option<Pid>,
        lifeline: PipeWriter,
        /// Absent on a system without a shell.
        watchdog: Option<Child>,
    }

    impl Family {
        /// Makes what `command` starts a family. Pass the child to [`Self::adopt`].
        pub fn found(command: &mut Command) -> io::Result<Self> {
            let mark = format!("SCOREBOX_FAMILY_{:016X}", fastrand::u64(..));
            // In a group of its own, it does not get the terminal's Ctrl-C, which would turn rows into errors.
            command.process_group(0).env(&mark, "");
            let (watched, lifeline) = io::pipe()?;
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", WATCHDOG, "scorebox-watchdog", &mark]).current_dir("/").process_group(0);
            shell.stdin(watched).stdout(Stdio::null()).stderr(Stdio::null());
            Ok(Self { group: None, lifeline, watchdog: shell.spawn().ok() })
        }

        pub fn adopt(&mut self, child: &Child) {
            if let Some(id) = child.id() {
                self.group = Pid::from_raw(id as i32);
                let _ = writeln!(self.lifeline, "{id}");
            }
        }

        /// Returns when none of them is left to hold a port or a file that the next start needs.
        pub async fn end(&mut self) {
            self.kill();
            if let Some(watchdog) = &mut self.watchdog {
                let _ = tokio::time::timeout(std::time::Duration::from_secs(2), watchdog.wait()).await;
            }
        }

        fn kill(&mut self) {
            if let Some(group) = self.group.take() {
                let _ = kill_process_group(group, Signal::KILL);
                let _ = writeln!(self.lifeline);
            }
        }
    }

    impl Drop for Family {
        fn drop(&mut self) {
            self.kill();
        }
    }
}

/// Only the program itself is ended, by its `Child`.
#[cfg(not(unix))]
mod elsewhere {
    use tokio::process::{Child, Command};

    pub struct Family;

    impl Family {
        pub fn found(_command: &mut Command) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn adopt(&mut self, _child: &Child) {}

        pub async fn end(&mut self) {}
    }
}
