//! A native Python with the packages for a script. Nothing of the script or of those packages runs here.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::metadata::Requirement;
use super::pip::{Bytecode, INSTALL_PYTHON, Pip, TIME_LIMIT, interpreters};
use super::runtime;
use super::script::Script;
use crate::cache::{self, Key};
use crate::{Error, Options, tool};

/// Has `site` list the folders of packages, but not read the `.pth` files in them, which are code.
const PROBE: &str = r#"
import sys
del sys.path[0]
import json, os, site
standard, packages = list(sys.path), []
site.addsitedir = lambda folder, *rest, **options: packages.append(folder)
site.execsitecustomize = site.execusercustomize = lambda: None
site.main()
print(json.dumps({
    "executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "invoked_as": sys.executable,
    "version": sys.version_info[:2],
    "libraries": [*standard, os.path.join(sys.base_prefix, "lib")],
    "packages": packages,
}))
"#;
const OLDEST_VERSION: (u32, u32) = (3, 10);

/// Where a script's packages come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Packages {
    /// These wheels, and nothing else.
    Declared(Vec<String>),
    /// The user's environment.
    Installed,
    /// These wheels, and then the user's environment.
    Listed(Vec<String>),
}

impl Packages {
    /// The choices for `script`, the best first.
    pub fn for_script(script: &Script<'_>) -> Vec<Self> {
        let settings = &script.settings;
        if !settings.declared.is_empty() {
            return vec![Self::Declared(settings.declared.clone())];
        }
        let listed = (!settings.listed.is_empty()).then(|| Self::Listed(settings.listed.clone()));
        [Self::Installed].into_iter().chain(listed).collect()
    }
}

/// An interpreter of the user's.
#[derive(Clone, Debug, Deserialize)]
pub struct NativePython {
    /// Its real path.
    pub executable: PathBuf,
    /// The path that the user knows it by.
    pub invoked_as: PathBuf,
    /// Such as `(3, 12)`.
    pub version: (u32, u32),
    /// Its standard library, and the shared libraries that came with it.
    pub libraries: Vec<PathBuf>,
    /// The folders with the script's packages.
    pub packages: Vec<PathBuf>,
    /// The folder with `scorebox_runtime` and the stand-ins.
    #[serde(skip)]
    pub sdk: PathBuf,
}

impl NativePython {
    /// Finds the interpreter, and installs what `packages` names. MLflow is large, and installed only `with_mlflow`.
    pub fn prepare(
        preferred: Option<&Path>,
        packages: &Packages,
        with_mlflow: bool,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut python = match packages {
            Packages::Installed => Self::first_of(interpreters(preferred))?,
            Packages::Declared(requirements) | Packages::Listed(requirements) => {
                let pip = Pip::find(preferred)?;
                let mut python = Self::first_of([pip.python.clone()])?;
                if matches!(packages, Packages::Declared(_)) {
                    python.packages.clear();
                }
                let wheels = python.install(&pip, requirements, with_mlflow && !python.has("mlflow"), options)?;
                python.packages.splice(..0, wheels);
                python
            }
        };
        python.sdk = python.compile_sdk(options)?;
        Ok(python)
    }

    /// Whether its packages have a top-level module called `name`, or its standard library one in native code.
    pub fn has(&self, name: &str) -> bool {
        const NATIVE_STANDARD: [&str; 10] =
            ["bz2", "ctypes", "fcntl", "lzma", "mmap", "multiprocessing", "resource", "select", "ssl", "termios"];
        let is_named = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().split('.').next() == Some(name);
        NATIVE_STANDARD.contains(&name.trim_start_matches('_'))
            || self.packages.iter().flat_map(std::fs::read_dir).flatten().flatten().any(is_named)
    }

    fn first_of(candidates: impl IntoIterator<Item = PathBuf>) -> Result<Self, Error> {
        let probe = |candidate: PathBuf| {
            let printed =
                tool::run(Command::new(candidate).args(["-E", "-S", "-c", PROBE]), INSTALL_PYTHON, TIME_LIMIT);
            serde_json::from_str::<Self>(&printed.ok()?).ok()
        };
        let found = candidates.into_iter().filter_map(probe).find(|python| python.version >= OLDEST_VERSION);
        let missing = || Error::MissingTool { tool: "Python 3.10 or later".into(), install: INSTALL_PYTHON.into() };
        let mut python = found.ok_or_else(missing)?;
        // Any other folder there may be a project's, with its secrets.
        let extra: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PYTHONPATH").unwrap_or_default()).collect();
        python.packages.splice(..0, extra.iter().flat_map(std::fs::canonicalize).filter(|path| holds_wheels(path)));
        Ok(python)
    }

    fn key(&self) -> Key {
        Key::default().with(self.executable.as_os_str().as_encoded_bytes()).with(format!("{:?}", self.version))
    }

    fn install(
        &self,
        pip: &Pip,
        texts: &[String],
        with_mlflow: bool,
        options: &Options,
    ) -> Result<Option<PathBuf>, Error> {
        let mut requirements = Vec::new();
        for text in texts {
            requirements.push(Requirement::parse(text, Path::new("the plugin"))?);
        }
        let is_mlflow = |requirement: &Requirement| requirement.name.starts_with("mlflow");
        if with_mlflow && !requirements.iter().any(is_mlflow) {
            requirements.push(Requirement::parse("mlflow", Path::new("the plugin"))?);
        }
        requirements.retain(|requirement| requirement.name != "scorebox" && (with_mlflow || !is_mlflow(requirement)));
        let mut wanted: Vec<&str> = requirements.iter().map(|requirement| requirement.text.as_str()).collect();
        wanted.sort_unstable();
        if wanted.is_empty() {
            return Ok(None);
        }
        let key = wanted.iter().fold(self.key(), Key::with);
        let fill = |folder: &Path| pip.install(&wanted, folder, Bytecode::Compiled, options);
        cache::folder(options, "python-wheels", key, fill).map(Some)
    }

    /// A confined process cannot keep bytecode, and would compile the SDK at each start.
    fn compile_sdk(&self, options: &Options) -> Result<PathBuf, Error> {
        cache::folder(options, "python-sdk", self.key().with_files(runtime::modules()), |folder| {
            for file in runtime::modules() {
                file.write_below(folder)?;
            }
            let mut compile = Command::new(&self.executable);
            tool::run(compile.args(["-I", "-S", "-m", "compileall", "-q"]).arg(folder), INSTALL_PYTHON, TIME_LIMIT)?;
            Ok(())
        })
    }
}

/// Whether `folder` is one that `pip install --target` has filled, and not a project's.
fn holds_wheels(folder: &Path) -> bool {
    let names = || std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names().any(|name| name.as_encoded_bytes().ends_with(b".dist-info"))
        && !names().any(|name| name.as_encoded_bytes().starts_with(b"."))
}
