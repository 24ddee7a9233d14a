//! Compiles unknown bytes in a child process, since the compiler has no limits and cannot be cancelled.
//!
//! The child reads one byte for the [`Layout`] and then the component. It writes machine code, or a reason on stderr.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::process::{self, Command, Stdio};
use std::str::FromStr;
use std::{env, thread};

use bytesize::ByteSize;
use wasmtime::{Engine, Result, ensure, format_err};

use crate::engine::{Layout, config};
use crate::error::one_line;
use crate::failure::is_out_of_memory;
use crate::{LoadError, limiter};

/// A cap on the child, and the variable that changes it.
struct Cap {
    variable: &'static str,
    default: &'static str,
}

const TIME: Cap = Cap { variable: "SCOREBOX_COMPILE_TIMEOUT", default: "5m" };
const MEMORY: Cap = Cap { variable: "SCOREBOX_COMPILE_MEMORY", default: "4GiB" };
/// Several times what the largest honest plugin compiles to. The parent holds this much, and the cache stores it.
const MAX_CODE: ByteSize = ByteSize::mib(512);

// Exit codes that neither a shell nor an argument parser gives.
const INVALID: u8 = 65;
const GAVE_UP: u8 = 75;

impl Cap {
    fn text(&self) -> String {
        env::var(self.variable).unwrap_or_else(|_| self.default.to_owned())
    }

    fn parse<T: FromStr<Err: Display>>(&self) -> Result<T> {
        let Self { variable, default } = self;
        self.text().parse().map_err(|error| format_err!("{variable} needs a value such as {default}: {error}"))
    }

    fn advice(&self) -> String {
        format!("{}; if you trust the plugin, raise {}", self.text(), self.variable)
    }
}

/// Has the child that `program` starts compile `component`.
pub(crate) fn in_child(
    program: &OsStr,
    arguments: &[OsString],
    layout: Layout,
    component: &[u8],
) -> Result<Vec<u8>, LoadError> {
    let cannot_run = |error| LoadError::Compiler(format!("cannot run {}: {error}", program.display()));
    let mut child = Command::new(program)
        .args(arguments)
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(cannot_run)?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // A child that stops reading says why in its exit status.
    _ = stdin.write_all(&[layout as u8]).and_then(|()| stdin.write_all(component));
    drop(stdin);

    let output = child.wait_with_output().map_err(cannot_run)?;
    let reason = one_line(String::from_utf8_lossy(&output.stderr));
    match output.status.code().and_then(|code| u8::try_from(code).ok()) {
        Some(0) => Ok(output.stdout),
        Some(INVALID) => Err(LoadError::Invalid(reason)),
        Some(GAVE_UP) => Err(LoadError::Compiler(reason)),
        _ => Err(LoadError::Compiler(format!(
            "the compiler stopped with {} ({reason}). It may have needed more memory than {}",
            output.status,
            MEMORY.advice()
        ))),
    }
}

/// Machine code for `component` that runs on nearly every processor of this kind, for a release to carry.
pub fn compile_portably(component: &[u8]) -> Result<Vec<u8>, LoadError> {
    // x86-64-v3, which is from 2013.
    const X86_FEATURES: [&str; 11] = [
        "has_sse3",
        "has_ssse3",
        "has_sse41",
        "has_sse42",
        "has_popcnt",
        "has_avx",
        "has_avx2",
        "has_fma",
        "has_bmi1",
        "has_bmi2",
        "has_lzcnt",
    ];
    let compile = || {
        let mut config = config(Layout::Wide);
        // Naming a target turns off the detection of this machine's features.
        config.target(&target_lexicon::HOST.to_string())?;
        for feature in X86_FEATURES.into_iter().filter(|_| cfg!(target_arch = "x86_64")) {
            #[expect(unsafe_code, reason = "code for a feature that the processor lacks would crash")]
            // SAFETY: this engine runs nothing, and one that loads the code first checks for each feature.
            unsafe {
                config.cranelift_flag_enable(feature)
            };
        }
        Engine::new(&config)?.precompile_component(component)
    };
    compile().map_err(|error| LoadError::Compiler(one_line(error)))
}

/// The `main` of the compile child, which must exit with the code returned. It caps the whole process.
pub fn compile_main() -> u8 {
    serve().unwrap_or_else(|error| {
        eprintln!("{error:#}");
        GAVE_UP
    })
}

fn serve() -> Result<u8> {
    cap_time(TIME.parse()?)?;
    cap_memory(MEMORY.parse()?)?;
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let (&layout, component) = input.split_first().ok_or_else(|| format_err!("nothing came on standard input"))?;
    let layout = if layout == Layout::Wide as u8 { Layout::Wide } else { Layout::Compact };

    let engine = Engine::new(&config(layout))?;
    let code = match limiter::check_modules(component).and_then(|()| engine.precompile_component(component)) {
        Ok(code) => code,
        Err(error) => {
            ensure!(!is_out_of_memory(&error), "that needs more memory than {}", MEMORY.advice());
            eprintln!("{error:#}");
            return Ok(INVALID);
        }
    };
    ensure!(code.len() as u64 <= MAX_CODE.0, "its machine code is larger than {MAX_CODE}; make the plugin smaller");
    let mut stdout = io::stdout();
    stdout.write_all(&code)?;
    stdout.flush()?;
    Ok(0)
}

/// The child times itself, so the cap holds even if the parent is killed.
fn cap_time(limit: humantime::Duration) -> io::Result<()> {
    let watch = move || {
        thread::sleep(*limit);
        eprintln!("that takes longer than {}", TIME.advice());
        process::exit(GAVE_UP.into());
    };
    thread::Builder::new().spawn(watch).map(drop)
}

#[cfg(target_os = "linux")]
fn cap_memory(limit: ByteSize) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    // `Data` and not `As`, which would also count the address space that allocators reserve and never use.
    // An allocation past it aborts, and that must not leave a core file of this size.
    for (resource, cap) in [(Resource::Data, limit.0), (Resource::Core, 0)] {
        let cap = Some(getrlimit(resource).current.map_or(cap, |current| current.min(cap)));
        setrlimit(resource, Rlimit { current: cap, maximum: cap })?;
    }
    Ok(())
}

/// Other systems enforce no such resource limit.
#[cfg(not(target_os = "linux"))]
fn cap_memory(_: ByteSize) -> io::Result<()> {
    Ok(())
}
