use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use scorebox_model::{Arguments, Limits};
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::cache::CacheEntry;
use crate::engine::{Layout, config, start_ticking};
use crate::error::one_line;
use crate::plugin::Code;
use crate::pool::Pool;
use crate::{AsyncInstance, LoadError, Options, Plugin, compile, file, image};

const SLOW_TO_COMPILE_BYTES: usize = 1 << 20;

/// What a [`Sandbox`] needs from the program around it.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    /// The user's private cache folder. If it cannot be written, plugins are compiled on every load.
    pub cache_dir: PathBuf,
    /// The program and arguments of a process that calls [`compile_main`](crate::compile_main). Without any, this
    /// process compiles, with no limits: that is for bytes which have been compiled within them before.
    pub compiler: Vec<OsString>,
    /// The machine code that the program itself holds for a digest, from [`compile_portably`](crate::compile_portably).
    pub carried_code: fn(&str) -> Option<Vec<u8>>,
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

    /// Loads a plugin file that nobody vouches for, and gives it with its digest. Only the imports of a script's
    /// packages run, within `limits`. `before_compiling` is called if there is a wait ahead.
    pub fn load(
        &self,
        bytes: &[u8],
        limits: &Limits,
        before_compiling: &dyn Fn(),
    ) -> Result<(Plugin, String), LoadError> {
        let parts = file::parse(bytes)?;
        let payload_start = parts.payload.map_or(bytes.len(), |(start, _)| start);
        let [of_component, with_packages, whole] =
            digests_up_to(bytes, [parts.component.len(), payload_start, bytes.len()]);
        let compile = |component: &[u8]| {
            if component.len() > SLOW_TO_COMPILE_BYTES {
                before_compiling();
            }
            match self.settings.compiler.split_first() {
                Some((program, arguments)) => compile::in_child(program, arguments, self.layout, component),
                None => self.compile_here(component),
            }
        };
        let code = self.code_of(&of_component, || compile(parts.component))?;
        let plugin = Plugin::new(code, parts.packages, parts.payload.map(|(_, payload)| payload))?;
        if parts.packages.is_none() {
            return Ok((plugin, whole));
        }

        // A package may note the year as it is imported.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let date = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let entry = self.entry(&format!("{with_packages}-image-{}", &date[..4]));
        let mut image = None;
        if !entry.exists() {
            let memory = plugin.warm_memory(limits, now.as_millis() as i64);
            image = memory.and_then(|memory| image::with_memory(parts.component, &memory));
            if image.is_none() {
                return Ok((plugin, whole));
            }
        }
        // The image only saves time, so a run goes on without it.
        match self.code(entry, || compile(&image.unwrap_or_default())) {
            Ok(warm) => Ok((plugin.with_warm_code(warm), whole)),
            Err(_) => Ok((plugin, whole)),
        }
    }

    /// Loads a plugin that ships with scorebox: compiled in this process, and cached under the `digest` given.
    pub fn load_builtin(&self, bytes: &'static [u8], digest: &str) -> Result<Plugin, LoadError> {
        Plugin::new(self.code_of(digest, || self.compile_here(bytes))?, None, None)
    }

    fn compile_here(&self, component: &[u8]) -> Result<Vec<u8>, LoadError> {
        // After a fork, rayon's global pool has no threads.
        let threads =
            rayon::ThreadPoolBuilder::new().build().map_err(|error| LoadError::Compiler(error.to_string()))?;
        threads
            .install(|| self.engine.precompile_component(component))
            .map_err(|error| LoadError::Invalid(one_line(error)))
    }

    fn entry(&self, digest: &str) -> CacheEntry {
        CacheEntry::new(&self.settings.cache_dir, &self.engine, digest)
    }

    /// Carried code that does not suit this processor or this layout fails to load, and is then compiled anew.
    fn code_of(&self, digest: &str, compile: impl FnOnce() -> Result<Vec<u8>, LoadError>) -> Result<Code, LoadError> {
        let entry = self.entry(digest);
        if !entry.exists()
            && let Some(code) = (self.settings.carried_code)(digest)
            && let Ok(code) = self.code(self.entry(digest), || Ok(code))
        {
            return Ok(code);
        }
        self.code(entry, compile)
    }

    #[expect(unsafe_code, reason = "loading machine code cannot be safe by itself")]
    fn code(&self, entry: CacheEntry, compile: impl FnOnce() -> Result<Vec<u8>, LoadError>) -> Result<Code, LoadError> {
        let component = match entry.get(&self.engine) {
            Some(component) => component,
            None => {
                let code = compile()?;
                // The cache only saves time, so a run goes on without it.
                match entry.put(&code).ok().and_then(|()| entry.get(&self.engine)) {
                    Some(component) => component,
                    // SAFETY: `code` came from our own compiler, just now or when this program was built.
                    None => unsafe { Component::deserialize(&self.engine, code) }
                        .map_err(|error| LoadError::Compiler(one_line(error)))?,
                }
            }
        };
        Code::new(&component, (self.layout == Layout::Wide).then(|| Pool::new(entry)))
    }
}

/// The digest of each beginning of `bytes` that ends at one of `ends`, in one pass, as an interpreter is large.
fn digests_up_to<const N: usize>(bytes: &[u8], ends: [usize; N]) -> [String; N] {
    let mut hasher = Sha256::new();
    let mut done = 0;
    ends.map(|end| {
        hasher.update(&bytes[std::mem::replace(&mut done, end)..end]);
        hex::encode(hasher.clone().finalize())
    })
}

// The engine moves these between threads; a field that forbids it should fail here and not there.
const _: fn(Sandbox, Plugin, Options, AsyncInstance) = |sandbox, plugin, options, mut instance| {
    fn is_send(_: impl Send) {}
    is_send((&sandbox, plugin.instantiate_async(&options)));
    is_send(instance.configure("", ""));
    is_send(instance.score(&Arguments::default()));
    is_send(instance.predict(&Arguments::default()));
};
