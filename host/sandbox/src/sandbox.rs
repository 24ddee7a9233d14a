use std::ffi::OsString;
use std::path::PathBuf;

use scorebox_model::digest;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::cache::Cache;
use crate::engine::{Layout, new_engine, start_ticking};
use crate::error::one_line;
use crate::{LoadError, Plugin, compile, file, split_payload};

/// What a [`Sandbox`] needs from the program around it.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The user's private cache folder. If it cannot be written, plugins are compiled on every load.
    pub cache_dir: PathBuf,
    /// The program and arguments of a process that calls [`compile_main`](crate::compile_main).
    pub compiler: Vec<OsString>,
}

/// Turns bytes into plugins.
pub struct Sandbox {
    engine: Engine,
    layout: Layout,
    cache: Cache,
    compiler: Vec<OsString>,
}

impl Sandbox {
    /// Sets up wasmtime for the address space that this process has. It touches no file.
    pub fn new(settings: Settings) -> Result<Self, LoadError> {
        let layout = Layout::probe();
        let engine = new_engine(layout).map_err(|error| LoadError::Engine(one_line(error)))?;
        start_ticking(&engine).map_err(|error| LoadError::Engine(one_line(error)))?;
        Ok(Self { cache: Cache::new(&settings.cache_dir, &engine), engine, layout, compiler: settings.compiler })
    }

    /// Loads a plugin file that nobody vouches for. None of its code runs yet.
    pub fn load(&self, bytes: &[u8]) -> Result<Plugin, LoadError> {
        let parts = file::parse(bytes)?;
        let compile = || compile::in_child(&self.compiler, self.layout, parts.component);
        Plugin::new(&self.component(&digest(parts.component), compile)?, parts.payload)
    }

    /// Loads a plugin that ships with scorebox: compiled in this process, and cached under the `digest` given.
    pub fn load_builtin(&self, bytes: &'static [u8], digest: &str) -> Result<Plugin, LoadError> {
        let parts = file::parse(bytes)?;
        let compile =
            || self.engine.precompile_component(parts.component).map_err(|error| LoadError::Invalid(one_line(error)));
        Plugin::new(&self.component(digest, compile)?, parts.payload)
    }

    /// Whether [`load`](Self::load) will find these bytes in the cache, and so be quick.
    pub fn is_compiled(&self, bytes: &[u8]) -> bool {
        self.cache.find(&digest(split_payload(bytes).0)).is_some()
    }

    #[expect(unsafe_code, reason = "loading machine code cannot be safe by itself")]
    fn component(
        &self,
        digest: &str,
        compile: impl FnOnce() -> Result<Vec<u8>, LoadError>,
    ) -> Result<Component, LoadError> {
        if let Some(component) = self.cache.get(&self.engine, digest) {
            return Ok(component);
        }
        let code = compile()?;
        // The cache only saves time, so a run goes on without it.
        if let Some(component) = self.cache.put(digest, &code).ok().and_then(|()| self.cache.get(&self.engine, digest))
        {
            return Ok(component);
        }
        // SAFETY: `code` came straight from our own compiler.
        unsafe { Component::deserialize(&self.engine, code) }.map_err(|error| LoadError::Compiler(one_line(error)))
    }
}
