//! The Landlock rules. The first version of Landlock is enough: what later ones add, seccomp refuses as well.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use crate::Policy;

const NEWEST_TRIED: ABI = ABI::V6;

/// Holds the dynamic loader, which the kernel runs too.
const LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// What libraries expect of any machine, and what says nothing about its user.
const SYSTEM_FACTS: [&str; 9] = [
    "/dev/urandom",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/ssl/certs",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
    "/usr/share/ca-certificates",
    "/usr/share/zoneinfo",
];

/// The rules for `policy`, ready to be enforced. Nothing, if the kernel has no Landlock.
pub fn ruleset(policy: &Policy, scratch: &Path) -> io::Result<Option<OwnedFd>> {
    build(policy, scratch).map_err(io::Error::other)
}

fn build(policy: &Policy, scratch: &Path) -> Result<Option<OwnedFd>, RulesetError> {
    use AccessFs::{Execute, MakeDir, MakeReg, MakeSym, ReadDir, ReadFile, Refer, RemoveDir, RemoveFile};
    let read = ReadFile | ReadDir;
    let write = AccessFs::WriteFile | AccessFs::Truncate;
    let own = read | write | MakeDir | MakeReg | MakeSym | RemoveDir | RemoveFile | Refer;
    let ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST_TRIED))?
        .handle_access(AccessNet::from_all(NEWEST_TRIED))?
        .scope(Scope::from_all(NEWEST_TRIED))?
        .create()?
        .add_rules(path_beneath_rules(LIBRARIES, read | Execute))?
        .add_rules(path_beneath_rules([&policy.program], read | Execute))?
        .add_rules(path_beneath_rules(SYSTEM_FACTS, read))?
        .add_rules(path_beneath_rules(&policy.readable, read))?
        .add_rules(path_beneath_rules(["/dev/null"], read | write))?
        .add_rules(path_beneath_rules([scratch], own))?;
    Ok(ruleset.into())
}
