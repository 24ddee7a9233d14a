//! Starts a process, and confines it between `fork` and `exec`.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};

use libc::{c_int, c_long};
use seccompiler::BpfProgram;

use super::scratch::Scratch;
use super::watch::MAX_SCRATCH_BYTES;
use super::{files, syscalls};
use crate::{Policy, Unavailable};

const MAX_OPEN_FILES: u64 = 256;
const NO_LANDLOCK: &str = "the kernel has no Landlock, which Linux has since 5.13 unless a container hides it";

/// Whether this kernel can confine a process.
pub fn check_available() -> Result<(), Unavailable> {
    match files::ruleset(&Policy::default(), "".as_ref()) {
        Ok(Some(_)) => {}
        Ok(None) => return Err(Unavailable(NO_LANDLOCK.into())),
        Err(cause) => return Err(Unavailable(format!("Landlock does not work here: {cause}"))),
    }
    // SAFETY: this call takes no pointer.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } < 0 {
        return Err(Unavailable("the kernel has no seccomp".into()));
    }
    Ok(())
}

/// Confines this process for good, as a [`Policy`] would but for its memory and the watch. It must have one thread.
pub fn confine_self(readable: Vec<PathBuf>, scratch: &Path) -> io::Result<()> {
    if std::fs::read_dir("/proc/self/task")?.count() > 1 {
        return Err(io::Error::other("it has started threads, which would stay outside"));
    }
    let policy = Policy { readable, memory_bytes: u64::MAX, ..Policy::default() };
    Confinement::new(&policy, scratch, None)?.enter()
}

pub fn spawn(policy: &Policy, scratch: &Scratch) -> io::Result<Child> {
    let confinement = Confinement::new(policy, scratch.path(), Some(std::process::id()))?;
    let mut command = Command::new(&policy.program);
    command.args(&policy.arguments).current_dir(scratch.working_directory());
    command.env_clear().envs(policy.variables.clone()).env("HOME", scratch.path()).env("TMPDIR", scratch.path());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: `enter` makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || confinement.enter()) };
    spawn_on_lasting_thread(command)
}

/// A child is killed when the thread that started it ends, which must not happen before this process does.
fn spawn_on_lasting_thread(command: Command) -> io::Result<Child> {
    type Order = (Command, mpsc::Sender<io::Result<Child>>);
    /// With the process whose thread takes them, which a fork leaves behind.
    static ORDERS: Mutex<Option<(u32, mpsc::Sender<Order>)>> = Mutex::new(None);
    let process = std::process::id();
    let mut taker = ORDERS.lock().unwrap_or_else(PoisonError::into_inner);
    taker.take_if(|(owner, _)| *owner != process);
    let (_, orders) = taker.get_or_insert_with(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(move || {
            for (mut command, reply) in orders {
                let _ = reply.send(command.spawn());
            }
        });
        (process, sender)
    });
    let (reply, replied) = mpsc::channel();
    orders.send((command, reply)).map_err(|_| io::ErrorKind::BrokenPipe)?;
    drop(taker);
    replied.recv().map_err(io::Error::other)?
}

struct Confinement {
    ruleset: OwnedFd,
    filters: [BpfProgram; 2],
    memory_bytes: u64,
    /// The process that it must not outlive.
    parent: Option<u32>,
}

impl Confinement {
    fn new(policy: &Policy, scratch: &Path, parent: Option<u32>) -> io::Result<Self> {
        Ok(Self {
            ruleset: files::ruleset(policy, scratch)?.ok_or_else(|| io::Error::other(NO_LANDLOCK))?,
            filters: syscalls::filters().map_err(io::Error::other)?,
            memory_bytes: policy.memory_bytes,
            parent,
        })
    }

    /// Any error keeps the program from starting.
    fn enter(&self) -> io::Result<()> {
        // SAFETY: none of these calls takes a pointer.
        unsafe {
            // Without a terminal, and out of reach of its Ctrl-C.
            check(libc::setsid().into())?;
            libc::umask(0o077);
            check(libc::syscall(libc::SYS_close_range, 3, c_int::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
        }
        self.lower_limits()?;
        drop_capabilities()?;
        self.allow_own_facts();
        // SAFETY: nor does this one.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) })?;
        if let Some(parent) = self.parent {
            // SAFETY: nor this.
            check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) }.into())?;
            if std::os::unix::process::parent_id() != parent {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }

    fn lower_limits(&self) -> io::Result<()> {
        // `DATA` and not `AS`, which would also count the address space that libraries reserve and never use.
        let limits = [
            (libc::RLIMIT_DATA, self.memory_bytes),
            (libc::RLIMIT_FSIZE, MAX_SCRATCH_BYTES),
            (libc::RLIMIT_NOFILE, MAX_OPEN_FILES),
            (libc::RLIMIT_CORE, 0),
        ];
        for (resource, most) in limits {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: the pointer is to a live `rlimit`.
            check(unsafe { libc::getrlimit(resource, &raw mut limit) }.into())?;
            let most = limit.rlim_max.min(most);
            // SAFETY: so is this one.
            check(unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) }.into())?;
        }
        Ok(())
    }

    /// `/proc/self` is another folder for each process, so only the child can name it. It can do without.
    fn allow_own_facts(&self) {
        #[repr(C, packed)]
        struct PathBeneath {
            access: u64,
            file: c_int,
        }
        const RULE_PATH_BENEATH: c_int = 1;
        // Not the whole folder, which also lists the machine's mounts and connections.
        let files =
            [c"/proc/self/environ", c"/proc/self/maps", c"/proc/self/stat", c"/proc/self/statm", c"/proc/self/status"];
        for path in files {
            // SAFETY: the path ends in a zero, and the rule has the kernel's layout.
            unsafe {
                let file = libc::open(path.as_ptr(), libc::O_PATH | libc::O_CLOEXEC);
                let rule = PathBeneath { access: landlock::AccessFs::ReadFile as u64, file };
                libc::syscall(
                    libc::SYS_landlock_add_rule,
                    self.ruleset.as_raw_fd(),
                    RULE_PATH_BENEATH,
                    &raw const rule,
                    0,
                );
            }
        }
    }
}

/// Root keeps only the right to read other users' files, as its packages may be among them. Landlock still applies.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const READ_AND_SEARCH: u32 = 1 << 2;
    let mut header = [VERSION_3, 0];
    // The lower halves of the effective, permitted and inheritable sets, and then the upper ones.
    let mut sets = [0_u32; 6];
    // SAFETY: both arrays have the kernel's layout.
    unsafe {
        check(libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()))?;
        let kept = sets[1] & READ_AND_SEARCH;
        sets = [kept, kept, 0, 0, 0, 0];
        check(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()))
    }
}

fn check(result: c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
