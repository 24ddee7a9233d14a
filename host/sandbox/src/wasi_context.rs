use scorebox_model::{Failure, code};
use wasmtime::Result;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx};

use crate::clock::Clock;
use crate::console::Console;
use crate::random::SharedSeed;
use crate::{Entropy, Options};

const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What one instance sees: no arguments or network, and only the input, variables and folders that it was given.
pub(crate) fn context(
    options: &Options,
    clock: &Clock,
    [stdout, stderr]: [&Console; 2],
    random: &SharedSeed,
) -> Result<WasiCtx, Failure> {
    let mut wasi = WasiCtx::builder();
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
    wasi.stdout(stdout.clone()).stderr(stderr.clone());
    if let Some(input) = &options.child_stdin {
        wasi.stdin(MemoryInputPipe::new(input.clone()));
    }
    wasi.wall_clock(clock.clone()).monotonic_clock(clock.clone());
    if let Some(surroundings) = &options.surroundings {
        wasi.envs(&surroundings.variables());
    }
    wasi.max_random_size(MAX_RANDOM_BYTES);
    if let Entropy::Seeded { seed, .. } = options.entropy {
        random.set(seed);
        wasi.secure_random(random.generator(0));
        wasi.insecure_random(random.generator(u64::MAX)).insecure_random_seed(seed.into());
    }
    // Only regular files can be opened, and reading those is quicker than a hand-over to another thread.
    wasi.allow_blocking_current_thread(true);
    for (name, path) in &options.read {
        wasi.preopened_dir(path, name, FsPerms::ReadOnly).map_err(|error| {
            Failure::new(code::DENIED, format!("cannot open the granted folder {}: {error}", path.display()))
        })?;
    }
    Ok(wasi.build())
}
