use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use bytesize::ByteSize;
use scorebox_engine::workflows;
use scorebox_model::secret::{Context, find_credentials};
use scorebox_model::{Grant, Redactor, Runtime};
use scorebox_suite::{RunRequest, Spec};
use scorebox_toolchain::{Built, Options};

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A .py, .js, .ts or .c file, or a project's folder in any language
    source: PathBuf,
    /// The .wasm file to write
    #[arg(short, long, value_name = "FILE.wasm")]
    output: PathBuf,
    /// A data file or a folder that a script may carry, beside the modules that it imports
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// Fail rather than download a tool or a dependency
    #[arg(long)]
    offline: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let output = args.output.display();
    ensure!(args.output.extension().is_some_and(|extension| extension == "wasm"), "{output} must end in .wasm");
    let engine = context::engine()?;
    let options = Options {
        cache_dir: engine.setup.cache_dir.clone(),
        include: args.include,
        offline: args.offline,
        notify: Box::new(terminal::note),
    };
    let Built { plugin, bundled, packages } = scorebox_toolchain::build(&args.source, &options)?;
    if let Some(folder) = args.output.parent() {
        fs_err::create_dir_all(folder)?;
    }
    // A script first runs when it is loaded. One that fails there must not replace a file that works.
    let draft = args.output.with_added_extension("draft");
    fs_err::write(&draft, &plugin)?;
    let allow = Grant { confined: true, ..Grant::default() };
    let spec = Spec { source: draft.to_string_lossy().into_owned(), allow, ..Spec::default() };
    let report = workflows::inspect(&engine, &spec, &RunRequest { offline: args.offline, ..RunRequest::default() })
        .or_else(|error| {
            fs_err::remove_file(&draft)?;
            bail!("cannot load {}: {}", args.source.display(), error.root_cause())
        })?;
    fs_err::rename(draft, &args.output)?;

    let names: Vec<&str> = report.entries.iter().map(|report| report.entry.name.as_str()).collect();
    let (size, digest) = (ByteSize::b(plugin.len() as u64), scorebox_model::digest(&plugin));
    list_contents(&bundled, &packages)?;
    terminal::note(&format!("Built {output} ({size}) with {}\nsha256:{digest}", names.join(", ")));
    if report.runtime == Runtime::Confined {
        terminal::note(&format!("It needs native code, so whoever runs it must add --allow {output}:confined"));
    }
    Ok(Exit::Success)
}

/// A script's imports are followed, so its author may not have thought of all that it carries.
fn list_contents(files: &[PathBuf], packages: &[String]) -> anyhow::Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let here = fs_err::canonicalize(".")?;
    terminal::note("Bundled, for anyone who has the plugin to read:");
    for file in files {
        let name = file.strip_prefix(&here).unwrap_or(file).display();
        match line_with_key(file)? {
            Some(line) => terminal::note(&format!("  {name}  (warning: line {line} seems to hold a key)")),
            None => terminal::note(&format!("  {name}")),
        }
    }
    for package in packages {
        terminal::note(&format!("  the package {package}"));
    }
    Ok(())
}

fn line_with_key(file: &Path) -> anyhow::Result<Option<usize>> {
    let Ok(text) = String::from_utf8(fs_err::read(file)?) else { return Ok(None) };
    let has_key = |line: &str| Redactor::global().finds_any(line) || !find_credentials(line, Context::Prose).is_empty();
    Ok(text.lines().position(has_key).map(|index| index + 1))
}
