//! The files that scorebox carries inside its binary. No other crate embeds a file from outside its own folder.
//!
//! A name that ends in `.in` hides a `Cargo.toml` or a `.gitignore` from `cargo package`, which would act on it.

use std::io;
use std::path::Path;

/// The plugin interface.
pub const WIT: &str = include_str!("../wit/scorebox.wit");
/// What the language runtimes export and import beside it.
pub const INTERPRETER_WIT: &str = include_str!("../sdk/interpreter.wit");

/// Each built-in plugin as `NAME.wasm`, with the names of its entries in `NAME.entries`.
pub const BUILTINS: Folder = Folder::at("builtins/");
/// The suite and the cases that `scorebox init` writes.
pub const STARTER: Folder = Folder::at("starter/");
/// A new project in each language, and in `common` what they all have.
pub const TEMPLATES: Folder = Folder::at("templates/");
/// The Python package that runs the user's own scorers and apps outside the sandbox.
pub const PYTHON_WORKER: Folder = Folder::at("worker/");
/// The header and the source that a C plugin is compiled with.
pub const C_SDK: Folder = Folder::at("sdk/c/");
/// The Go module that plugins import.
pub const GO_SDK: Folder = Folder::at("sdk/go/");
/// The npm package in `src`, the runtime, and the scripts that bundle for it.
pub const JAVASCRIPT_SDK: Folder = Folder::at("sdk/js/");
/// The packages of the Python runtime: `scorebox`, and what stands in for `mlflow` and `pydantic`.
pub const PYTHON_SDK: Folder = Folder::at("sdk/python/");
/// The crate `scorebox-sdk` and those below it, without [`WIT`].
pub const RUST_SDK: Folder = Folder::at("sdk/rust/");

static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// An embedded file.
#[derive(Clone, Copy)]
pub struct File {
    /// Relative to the [`Folder`] that gave it, with `/` on every platform.
    pub path: &'static str,
    /// Its contents.
    pub bytes: &'static [u8],
}

impl File {
    /// The contents of any file but a `.wasm`.
    pub fn text(self) -> &'static str {
        str::from_utf8(self.bytes).expect("the embedded file is UTF-8")
    }

    /// Writes it at its path below `root`.
    pub fn write_below(self, root: &Path) -> io::Result<()> {
        let path = root.join(self.path);
        fs_err::create_dir_all(path.parent().unwrap_or(root))?;
        fs_err::write(path, self.bytes)
    }
}

/// An embedded folder.
#[derive(Clone, Copy)]
pub struct Folder {
    prefix: &'static str,
}

impl Folder {
    const fn at(prefix: &'static str) -> Self {
        Self { prefix }
    }

    /// Its files at any depth, in the order of their paths.
    pub fn files(self) -> impl Iterator<Item = File> {
        FILES.iter().filter_map(move |file| Some(File { path: file.path.strip_prefix(self.prefix)?, ..*file }))
    }

    /// The files of its subfolder `name`, relative to that.
    pub fn files_in(self, name: &str) -> impl Iterator<Item = File> {
        self.files()
            .filter_map(move |file| Some(File { path: file.path.strip_prefix(name)?.strip_prefix('/')?, ..file }))
    }

    /// The file at `path`. It panics if there is none, as only the program names these files.
    pub fn file(self, path: &str) -> File {
        self.files().find(|file| file.path == path).unwrap_or_else(|| panic!("{}{path} is not embedded", self.prefix))
    }

    /// Writes its files below `root`.
    pub fn write_to(self, root: &Path) -> io::Result<()> {
        for file in self.files() {
            file.write_below(root)?;
        }
        Ok(())
    }
}
