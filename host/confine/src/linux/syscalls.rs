//! The seccomp filters. A system call passes only if it is listed here, so those of future kernels do not.
//!
//! Beside the network and other processes, this covers what Landlock leaves open: changing a file's mode, owner, times
//! or attributes, and in its older versions truncating a file and sending signals.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// The place of an argument, a comparison, and a value.
type Condition = (u8, SeccompCmpOp, u64);
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Descriptors that it has.
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_lseek, SYS_close,
    SYS_dup, SYS_dup3, SYS_pipe2, SYS_eventfd2, SYS_fstat, SYS_fstatfs, SYS_getdents64, SYS_ftruncate, SYS_fsync,
    SYS_fdatasync, SYS_flock, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    // Its own pair of sockets, with which asyncio wakes itself.
    SYS_sendto, SYS_recvfrom, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_shutdown,
    // Paths, on which Landlock rules.
    SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_fchdir,
    SYS_unlinkat, SYS_renameat2, SYS_symlinkat, SYS_linkat, SYS_execve,
    // Its own memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_msync,
    // Its own threads and signals.
    SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_membarrier, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_getcpu, SYS_exit, SYS_exit_group, SYS_restart_syscall,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_rt_sigpending,
    SYS_sigaltstack, SYS_setitimer, SYS_getitimer, SYS_wait4,
    // Time, chance, and who it is.
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_times, SYS_getrandom,
    SYS_getpid, SYS_gettid, SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrusage, SYS_uname,
    SYS_sysinfo,
];

/// The older spellings of calls above.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_wait, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink,
    SYS_rmdir, SYS_rename, SYS_renameat, SYS_symlink, SYS_link, SYS_alarm, SYS_pause, SYS_time, SYS_arch_prctl,
];
/// `renameat`.
#[cfg(target_arch = "aarch64")]
const ALLOWED_HERE: &[c_long] = &[38];

/// These fail as "not permitted", which says what happened. Any other call that is not allowed fails as "not
/// implemented", upon which libraries fall back to an older one.
#[rustfmt::skip]
const FORBIDDEN: &[c_long] = &[
    SYS_socket, SYS_connect, SYS_bind, SYS_kill, SYS_tgkill, SYS_tkill, SYS_pidfd_open, SYS_ptrace, SYS_process_vm_readv,
    SYS_truncate, SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_setxattr, SYS_mknodat,
];
#[cfg(target_arch = "x86_64")]
const FORBIDDEN_HERE: &[c_long] = &[SYS_fork, SYS_vfork, SYS_chmod, SYS_chown];
#[cfg(target_arch = "aarch64")]
const FORBIDDEN_HERE: &[c_long] = &[];

/// Asks which of its own pages it has written, and works only on a file that a policy must name.
const PAGEMAP_SCAN: u32 = 0xc060_6610;

/// The filters in the order to install them. A call must pass both.
pub fn filters() -> Result<[BpfProgram; 2], BackendError> {
    let machine = std::env::consts::ARCH.try_into()?;
    let refuse = |error: c_int| SeccompAction::Errno(error as u32);
    let mut forbidden = unconditional(&[FORBIDDEN, FORBIDDEN_HERE]);
    forbidden.insert(SYS_clone, any_of([vec![(0, MaskedEq(CLONE_THREAD as u64), 0)]])?);
    let forbidding = SeccompFilter::new(forbidden, SeccompAction::Allow, refuse(EPERM), machine)?;

    // This one comes last, as installing a filter is a system call too. Its error would hide that of the first.
    let mut allowed = allowed()?;
    allowed.extend(unconditional(&[FORBIDDEN, FORBIDDEN_HERE, &[SYS_clone]]));
    let allowing = SeccompFilter::new(allowed, refuse(ENOSYS), SeccompAction::Allow, machine)?;
    Ok([forbidding.try_into()?, allowing.try_into()?])
}

fn allowed() -> Result<Rules, BackendError> {
    let mut rules = unconditional(&[ALLOWED, ALLOWED_HERE]);
    let one_of = |place: u8, values: &[u64]| any_of(values.iter().map(|value| vec![(place, Eq, *value)]));

    // Other commands of these two can send signals, and take leases that hold up other processes.
    let commands = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW];
    rules.insert(SYS_fcntl, one_of(1, &commands.map(|command| command as u64))?);
    let requests = [FIONBIO, FIONREAD, FIOCLEX, FIONCLEX, TCGETS, TIOCGWINSZ, PAGEMAP_SCAN as _];
    #[expect(clippy::unnecessary_cast, reason = "musl has another type")]
    rules.insert(SYS_ioctl, one_of(1, &requests.map(|request| request as u64))?);
    rules.insert(SYS_prctl, one_of(0, &[PR_SET_NAME as u64, PR_GET_NAME as u64])?);
    let advice = [MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTNEED, MADV_FREE, MADV_HUGEPAGE];
    rules.insert(SYS_madvise, one_of(2, &advice.map(|advice| advice as u64))?);

    // A datagram socket can send to any address, even if it is one of a pair.
    let stream_pair = vec![(0, Eq, AF_UNIX as u64), (1, MaskedEq(0xf), SOCK_STREAM as u64)];
    rules.insert(SYS_socketpair, any_of([stream_pair])?);
    // Shared memory without a file is counted nowhere once it is let go of.
    let private = vec![(3, MaskedEq(MAP_SHARED as u64), 0)];
    rules.insert(SYS_mmap, any_of([private, vec![(3, MaskedEq(MAP_ANONYMOUS as u64), 0)]])?);
    // It may read its own limits.
    let no_new_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Eq, 0)?;
    rules.insert(SYS_prlimit64, vec![SeccompRule::new(vec![condition((0, Eq, 0))?, no_new_limit])?]);

    rules.insert(SYS_openat, opening(2)?);
    rules.insert(SYS_mkdirat, making_folder(2)?);
    #[cfg(target_arch = "x86_64")]
    rules.extend([(SYS_open, opening(1)?), (SYS_mkdir, making_folder(1)?)]);
    Ok(rules)
}

/// `O_TRUNC` empties a file even when it is not opened for writing, which Landlock notices only since its third version.
fn opening(flags: u8) -> Result<Vec<SeccompRule>, BackendError> {
    let access = |mode: c_int| vec![(flags, MaskedEq(O_ACCMODE as u64), mode as u64)];
    any_of([vec![(flags, MaskedEq(O_TRUNC as u64), 0)], access(O_WRONLY), access(O_RDWR)])
}

/// A folder that its owner cannot list would hide files from the watch, and could not be removed.
fn making_folder(mode: u8) -> Result<Vec<SeccompRule>, BackendError> {
    any_of([vec![(mode, MaskedEq(0o700), 0o700)]])
}

fn unconditional(lists: &[&[c_long]]) -> Rules {
    lists.concat().into_iter().map(|call| (call, Vec::new())).collect()
}

fn any_of(alternatives: impl IntoIterator<Item = Vec<Condition>>) -> Result<Vec<SeccompRule>, BackendError> {
    let all_of =
        |conditions: Vec<Condition>| SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?);
    alternatives.into_iter().map(all_of).collect()
}

/// The kernel reads only the lower half of these arguments.
fn condition((place, comparison, value): Condition) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(place, SeccompCmpArgLen::Dword, comparison, value)
}
