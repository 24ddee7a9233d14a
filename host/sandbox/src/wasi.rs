//! WASI 0.2. Language runtimes import all of it whatever they use, so all of it is linked and nothing is granted.

use wasmtime::component::{HasSelf, Linker, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::HostWallClock;
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::bindings::{cli, io};
use wasmtime_wasi::p2::{DynOutputStream, DynPollable, FsResult, subscribe};

use crate::clock::Clock;
use crate::state::State;

const PACKAGES: [&str; 6] = ["wasi:cli", "wasi:clocks", "wasi:filesystem", "wasi:io", "wasi:random", "wasi:sockets"];
/// The version under which wasmtime-wasi defines its interfaces, and so the one to reopen them under.
const VERSION: &str = "0.2.12";

/// Whether `import` belongs to the WASI that [`link_all`] defines.
pub(crate) fn offers(import: &str) -> bool {
    has_package_of(import) && import.contains("@0.2.")
}

/// The same, at any version.
pub(crate) fn has_package_of(import: &str) -> bool {
    import.split_once('/').is_some_and(|(package, _)| PACKAGES.contains(&package))
}

/// Defines only what the Rust SDK needs to report a panic. None of it suspends.
pub(crate) fn link_stderr(linker: &mut Linker<State>) -> Result<()> {
    io::error::add_to_linker::<_, HasSelf<_>>(linker, |state| &mut state.table)?;
    cli::stderr::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    let mut streams = linker.instance(&format!("wasi:io/streams@{VERSION}"))?;
    streams.resource("output-stream", ResourceType::host::<DynOutputStream>(), |mut store, stream| {
        Ok(store.data_mut().table.delete(Resource::<DynOutputStream>::new_own(stream)).map(drop)?)
    })?;
    streams.func_wrap(
        "[method]output-stream.blocking-write-and-flush",
        |store, (_, bytes): (Resource<DynOutputStream>, Vec<u8>)| {
            store.data().console.append(&bytes);
            Ok((Ok::<(), io::streams::StreamError>(()),))
        },
    )
}

/// Defines WASI, and replaces the functions through which a guest could block where no deadline reaches it.
pub(crate) fn link_all(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);

    let mut clock = linker.instance(&format!("wasi:clocks/monotonic-clock@{VERSION}"))?;
    clock.func_wrap("now", |mut store, ()| Ok((tick(&mut store)?.guest_now(),)))?;
    clock.func_wrap("subscribe-instant", |store, (when,)| timer(store, when))?;
    clock.func_wrap("subscribe-duration", |store, (length,)| {
        let when = store.data().clock.guest_now().saturating_add(length);
        timer(store, when)
    })?;

    linker.instance(&format!("wasi:clocks/wall-clock@{VERSION}"))?.func_wrap("now", |mut store, ()| {
        let now = HostWallClock::now(tick(&mut store)?);
        Ok((Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() },))
    })?;

    let mut files = linker.instance(&format!("wasi:filesystem/types@{VERSION}"))?;
    files.func_wrap_async("[method]descriptor.open-at", |mut store, arguments| {
        Box::new(async move {
            match open_regular(store.data_mut(), arguments).await {
                Ok(file) => Ok((Ok(file),)),
                Err(error) => Ok((Err(error.downcast()?),)),
            }
        })
    })
}

/// The guest's clock, moved on by the work that it has done.
fn tick<'a>(store: &'a mut StoreContextMut<'_, State>) -> Result<&'a Clock> {
    let fuel = store.get_fuel()?;
    let state = store.data_mut();
    state.clock.spend(std::mem::replace(&mut state.fuel_at_last_tick, fuel).saturating_sub(fuel));
    Ok(&state.clock)
}

fn timer(mut store: StoreContextMut<'_, State>, when: u64) -> Result<(Resource<DynPollable>,)> {
    let State { clock, table, .. } = store.data_mut();
    let timer = table.push(clock.timer(when))?;
    Ok((subscribe(table, timer)?,))
}

/// Opens a file or a folder and nothing else: opening a FIFO or a device can block for good.
async fn open_regular(
    state: &mut State,
    (folder, path_flags, path, open_flags, flags): (
        Resource<Descriptor>,
        PathFlags,
        String,
        OpenFlags,
        DescriptorFlags,
    ),
) -> FsResult<Resource<Descriptor>> {
    let mut files = state.filesystem();
    let found = files.stat_at(Resource::new_borrow(folder.rep()), path_flags, path.clone()).await;
    // If there is nothing to look at, `open_at` gives the fitting error.
    if found.is_ok_and(|stat| !matches!(stat.type_, DescriptorType::RegularFile | DescriptorType::Directory)) {
        return Err(ErrorCode::NotPermitted.into());
    }
    files.open_at(folder, path_flags, path, open_flags, flags).await
}
