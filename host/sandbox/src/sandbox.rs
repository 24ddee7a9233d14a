use std::ffi::OsString;
use std::path::PathBuf;

use scorebox_model::{Arguments, digest};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::cache::CacheEntry;
use crate::engine::{Layout, config, start_ticking};
use crate::error::one_line;
use crate::pool::Pool;
use crate::{AsyncInstance, LoadError, Options, Plugin, compile, file, split_payload};

/// What a [`Sandbox`] needs from the program around it.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    /// The user's private cache folder. If it cannot be written, plugins are compiled on every load.
    pub cache_dir: PathBuf,
    /// The program and arguments of a process that calls [`compile_main`](crate::compile_main).
    pub compiler: Vec<OsString>,
}

/// Turns bytes into plugins.
pub struct Sandbox {
    engine: Engine,
    layout: Layout,
    settings: SandboxSettings,
}

impl Sandbox {
    /// Sets up wasmtime for the address space that this process has. It touches no file.
    pub fn new(settings: SandboxSettings) -> Result<Self, LoadError> {
        let layout = Layout::probe();
        let engine = Engine::new(&config(layout)).map_err(|error| LoadError::Engine(one_line(error)))?;
        start_ticking(&engine).map_err(|error| LoadError::Engine(one_line(error)))?;
        Ok(Self { engine, layout, settings })
    }

    /// Loads a plugin file that nobody vouches for. None of its code runs yet.
    pub fn load(&self, bytes: &[u8]) -> Result<Plugin, LoadError> {
        let parts = file::parse(bytes)?;
        let compile = || compile::in_child(&self.settings.compiler, self.layout, parts.component);
        self.plugin(self.entry(&digest(parts.component)), parts.payload, compile)
    }

    /// Loads a plugin that ships with scorebox: compiled in this process, and cached under the `digest` given.
    pub fn load_builtin(&self, bytes: &'static [u8], digest: &str) -> Result<Plugin, LoadError> {
        let parts = file::parse(bytes)?;
        let compile =
            || self.engine.precompile_component(parts.component).map_err(|error| LoadError::Invalid(one_line(error)));
        self.plugin(self.entry(digest), parts.payload, compile)
    }

    /// Whether [`load`](Self::load) will find these bytes in the cache, and so be quick.
    pub fn is_compiled(&self, bytes: &[u8]) -> bool {
        self.entry(&digest(split_payload(bytes).0)).exists()
    }

    fn entry(&self, digest: &str) -> CacheEntry {
        CacheEntry::new(&self.settings.cache_dir, &self.engine, digest)
    }

    #[expect(unsafe_code, reason = "loading machine code cannot be safe by itself")]
    fn plugin(
        &self,
        entry: CacheEntry,
        payload: Option<&[u8]>,
        compile: impl FnOnce() -> Result<Vec<u8>, LoadError>,
    ) -> Result<Plugin, LoadError> {
        let component = match entry.get(&self.engine) {
            Some(component) => component,
            None => {
                let code = compile()?;
                // The cache only saves time, so a run goes on without it.
                match entry.put(&code).ok().and_then(|()| entry.get(&self.engine)) {
                    Some(component) => component,
                    // SAFETY: `code` came straight from our own compiler.
                    None => unsafe { Component::deserialize(&self.engine, code) }
                        .map_err(|error| LoadError::Compiler(one_line(error)))?,
                }
            }
        };
        Plugin::new(&component, payload, (self.layout == Layout::Wide).then(|| Pool::new(entry)))
    }
}

// The engine moves these between threads; a field that forbids it should fail here and not there.
const _: fn(Sandbox, Plugin, Options, AsyncInstance) = |sandbox, plugin, options, mut instance| {
    fn is_send(_: impl Send) {}
    is_send((&sandbox, plugin.instantiate_async(&options)));
    is_send(instance.configure("", ""));
    is_send(instance.score(&Arguments::default()));
    is_send(instance.predict(&Arguments::default()));
};
