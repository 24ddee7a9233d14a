//! What a confined process is started with.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use scorebox_confine::{Policy, show_at};
use scorebox_model::{Access, Failure, Limits};
use scorebox_sandbox::Surroundings;
use scorebox_toolchain::NativePython;
use serde_json::json;
use tempfile::TempDir;

use super::session::{Session, Terms};
use crate::backend::outside::Outside;
use crate::backend::plugins::PluginFile;

const START: &str = "import sys; del sys.path[0]; sys.path.append(sys.argv.pop()); \
                     from scorebox_runtime.native import main; main()";
/// There is a process for each core already, and each thread of a numeric library takes tens of megabytes.
const SETTINGS: [(&str, &str); 5] = [
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
    ("PYTHONHASHSEED", "0"),
    ("PYTHONUTF8", "1"),
];

/// The Python that a script runs on.
#[derive(Clone)]
pub struct Interpreter {
    pub python: NativePython,
    /// Whether `mlflow` is the installed package, and not the stand-in.
    pub uses_real_mlflow: bool,
}

/// All that the processes of one script with one set of grants have in common.
pub struct Launch {
    policy: Policy,
    load_message: String,
    pub surroundings: Arc<dyn Surroundings>,
    pub limits: Limits,
    _files: TempDir,
}

impl Launch {
    pub fn new(
        file: &PluginFile,
        interpreter: &Interpreter,
        outside: &Arc<Outside>,
        access: &Access,
        limits: Limits,
    ) -> Result<Self> {
        let script = file.script().context("it is not a Python script")?;
        let files = tempfile::Builder::new().prefix("scorebox-script-").tempdir()?;
        let top = fs_err::canonicalize(files.path())?;
        let root = top.join("plugin");
        script.unpack(&root)?;
        let home: PathBuf = root.join(script.home()).components().collect();
        for (name, path) in outside.mounts(access) {
            // Any other name leads to the folder by itself, or nowhere.
            if Path::new(&name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                mount(&home.join(name), &path, &top)?;
            }
        }

        let python = &interpreter.python;
        let surroundings = outside.seen_with(access);
        let mut readable = vec![top, python.sdk.clone()];
        readable.extend(python.libraries.iter().chain(&python.packages).chain(access.read.values()).cloned());
        let settings = SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let policy = Policy {
            program: python.executable.clone(),
            arguments: ["-S", "-B", "-c", START, &python.sdk.to_string_lossy()].map(str::to_owned).into(),
            variables: settings.into_iter().chain(surroundings.variables()).collect(),
            readable,
            shown: Some(home),
            memory_bytes: limits.memory_bytes,
        };
        let load_message = json!({
            "root": root.to_string_lossy(),
            "settings": script.settings(),
            "packages": Vec::from_iter(python.packages.iter().map(|folder| folder.to_string_lossy())),
            "uses_real_mlflow": interpreter.uses_real_mlflow,
        });
        Ok(Self { policy, load_message: load_message.to_string(), surroundings, limits, _files: files })
    }

    /// Starts a process, and has it import the script. `stop` ends the wait for that.
    pub fn start(&self, stop: &AtomicBool) -> Result<Session, Failure> {
        let mut session = Session::start(&self.policy)?;
        session.ask("load", &self.load_message, &Terms { stop: Some(stop), ..self.setup_terms() })?;
        Ok(session)
    }

    /// For calls that are not about a row. A limit that the user lowered must not keep a script from starting.
    pub fn setup_terms(&self) -> Terms<'_> {
        const LOAD_TIMEOUT_MS: u64 = 120_000;
        let limits = Limits {
            timeout_ms: self.limits.timeout_ms.max(LOAD_TIMEOUT_MS),
            output_bytes: self.limits.output_bytes.max(Limits::default().output_bytes),
            ..self.limits
        };
        Terms { limits, surroundings: &*self.surroundings, host: None, stop: None }
    }
}

/// Makes the granted folder `real` appear at `place`. Nothing outside `top` is touched.
fn mount(place: &Path, real: &Path, top: &Path) -> io::Result<()> {
    let place: PathBuf = place.components().collect();
    if place.ancestors().take_while(|folder| *folder != top).any(Path::is_symlink) {
        return Ok(());
    }
    fs_err::create_dir_all(place.parent().unwrap_or(top))?;
    show_at(&place, real)
}
