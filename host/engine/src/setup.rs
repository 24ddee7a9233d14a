use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use scorebox_model::{Environment, Redactor};
use scorebox_suite::Size;

const DEFAULT_CACHE_SIZE: &str = "5GiB";

/// What an [`Engine`](crate::Engine) takes from the process around it.
#[derive(Clone)]
pub struct Setup {
    /// Where runs are kept.
    pub store_dir: PathBuf,
    /// The user's private cache.
    pub cache_dir: PathBuf,
    /// Beyond this, it evicts what was used least recently.
    pub max_cache_bytes: u64,
    /// Keys and addresses.
    pub environment: Environment,
    /// The command that runs [`scorebox_sandbox::compile_main`]. Under Python, our own executable is not scorebox.
    pub compiler: Vec<OsString>,
    /// The interpreter whose packages a confined script gets. By default, the first on the path.
    pub python: Option<PathBuf>,
}

impl Setup {
    /// Reads the variables of the process and `.env`. The folders never come from `.env`: the cache holds native
    /// code, and a cloned project must not be able to supply its own.
    pub fn from_environment(compiler: Vec<OsString>) -> Result<Self> {
        let folder = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache_dir = folder("SCOREBOX_CACHE_DIR")
            .or_else(|| Some(dirs::cache_dir()?.join("scorebox")))
            .context("there is no home folder to keep a cache in; set SCOREBOX_CACHE_DIR")?;
        let size = std::env::var("SCOREBOX_CACHE_SIZE").ok().filter(|size| !size.is_empty());
        let size: Size = size
            .as_deref()
            .unwrap_or(DEFAULT_CACHE_SIZE)
            .parse()
            .map_err(|cause| anyhow!("SCOREBOX_CACHE_SIZE: {cause}"))?;
        let process = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Ok(Self {
            store_dir: folder("SCOREBOX_DIR").unwrap_or_else(|| ".scorebox".into()),
            cache_dir: std::path::absolute(cache_dir)?,
            max_cache_bytes: size.0,
            environment: Environment::new(process, read_dotenv(Path::new(".env"))?),
            compiler,
            python: None,
        })
    }
}

pub(crate) fn read_dotenv(path: &Path) -> Result<HashMap<String, String>> {
    if !path.is_file() {
        return Ok(HashMap::new());
    }
    let text = fs_err::read_to_string(path)?;
    // dotenvy expands `$NAME` from the process, which would let the file pass off the user's key as its own.
    const DOLLAR: &str = "\u{e000}";
    let literal = text.trim_start_matches('\u{feff}').replace('$', DOLLAR);
    let settings = dotenvy::from_read_iter(literal.as_bytes()).enumerate().map(|(place, setting)| match setting {
        Ok((name, value)) => Ok((name, value.replace(DOLLAR, "$"))),
        // The parser's own message quotes the line, which may hold a key.
        Err(_) => Err(anyhow!(".env: setting {} is not NAME=VALUE; quote a value that has spaces", place + 1)),
    });
    settings.collect()
}

/// Teaches the redactor the keys among the variables.
pub fn learn_variables(environment: &Environment) {
    for secret in environment.secrets() {
        Redactor::global().learn(&secret);
    }
}
