//! JavaScript and TypeScript. esbuild bundles the script, and a QuickJS runtime that all scripts share loads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use scorebox_assets::{INTERPRETER_WIT, JAVASCRIPT_SDK, WIT};
use serde::Deserialize;
use serde_json::json;

use crate::cache::{self, Key};
use crate::{Built, Error, Options, carried, tool, wasm};

const ESBUILD: (&str, &str) = ("esbuild", "0.28.2");
const RUNTIME_TOOLS: [(&str, &str); 3] = [("componentize-qjs", "0.5.0"), ("core-js", "3.52.0"), ESBUILD];
const RUNTIME: &str = "javascript-runtime";
const INSTALL: &str = "`sudo apt-get install nodejs npm` or `brew install node`, or from https://nodejs.org";
const BUNDLE_LIMIT: Duration = Duration::from_secs(120);

type Dependencies = BTreeMap<String, String>;

/// What we read of a package.json.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Package {
    name: Option<String>,
    version: Option<String>,
    description: Option<String>,
    license: Option<serde_json::Value>,
    dependencies: Dependencies,
}

/// What the bundler says that it read.
#[derive(Deserialize)]
struct Contents {
    files: Vec<PathBuf>,
    packages: Vec<String>,
}

pub(crate) fn build(source: &Path, options: &Options) -> Result<Built, Error> {
    // The file itself stays unresolved: were it a link, its target's folder would become readable.
    let source = std::path::absolute(source)?;
    let folder = fs_err::canonicalize(source.parent().unwrap_or(&source))?;
    let file = source.file_name().unwrap_or_default().to_string_lossy();
    let manifest = folder.join("package.json");
    let package = if manifest.exists() { read_package(&manifest)? } else { Package::default() };
    // A script inside a larger project may use what is installed there.
    let root = folder.ancestors().find(|ancestor| ancestor.join("package.json").exists()).unwrap_or(&folder);

    let tools = bundler(options)?;
    let packages = packages(root, package.dependencies, options)?;
    let include = options.include.iter().map(fs_err::canonicalize).collect::<Result<Vec<_>, _>>()?;
    let about = json!({
        "name": package.name.as_deref().unwrap_or(&source.file_stem().unwrap_or_default().to_string_lossy()),
        "version": package.version,
        "description": package.description,
        "license": package.license.filter(serde_json::Value::is_string),
        "file": file,
    });
    let scratch = tempfile::tempdir()?;
    let payload = scratch.path().join("payload");
    let mut node = Command::new("node");
    node.current_dir(&tools).arg("bundle.mjs").arg(about.to_string());
    node.args([&folder.join(&*file), &packages, &payload]).args(include);
    tool::run(&mut node, INSTALL, BUNDLE_LIMIT).map_err(|error| match error {
        Error::Tool { output, .. } => Error::Tool { tool: format!("bundling {file}"), output },
        other => other,
    })?;
    let plugin = wasm::with_payload(javascript_runtime(options)?, &fs_err::read(&payload)?);
    let Contents { files, packages } =
        serde_json::from_slice(&fs_err::read(payload.with_extension("json"))?).map_err(std::io::Error::from)?;
    Ok(Built { plugin, bundled: files, packages })
}

fn pinned(tools: &[(&str, &str)]) -> Dependencies {
    tools.iter().map(|(name, version)| ((*name).to_owned(), (*version).to_owned())).collect()
}

fn runtime_key() -> Key {
    let tools = json!(pinned(&RUNTIME_TOOLS)).to_string();
    Key::default().with_files(JAVASCRIPT_SDK.files()).with(WIT).with(INTERPRETER_WIT).with(tools)
}

/// What a release files the runtime under.
pub(crate) fn runtime_name() -> String {
    runtime_key().folder_name(RUNTIME)
}

/// The runtime component, which is unpacked or built on first use.
pub fn javascript_runtime(options: &Options) -> Result<Vec<u8>, Error> {
    carried::runtime(options, RUNTIME, runtime_key(), |folder, _| {
        JAVASCRIPT_SDK.write_to(folder)?;
        install(folder, &pinned(&RUNTIME_TOOLS), "the JavaScript runtime", options)?;
        fs_err::create_dir(folder.join("runtime/wit/deps"))?;
        fs_err::write(folder.join("runtime/wit/deps/scorebox.wit"), WIT)?;
        fs_err::write(folder.join("runtime/wit/deps/interpreter.wit"), INTERPRETER_WIT)?;
        tool::run(Command::new("node").current_dir(folder).arg("snapshot.mjs"), INSTALL, tool::BUILD_LIMIT)?;
        Ok(fs_err::remove_dir_all(folder.join("node_modules"))?)
    })
}

fn read_package(path: &Path) -> Result<Package, Error> {
    serde_json::from_slice(&fs_err::read(path)?).map_err(|cause| Error::Source(format!("{}: {cause}", path.display())))
}

/// The folder with `bundle.mjs` and esbuild.
fn bundler(options: &Options) -> Result<PathBuf, Error> {
    let script = JAVASCRIPT_SDK.file("bundle.mjs");
    cache::folder(options, "javascript-bundler", Key::default().with(script.bytes).with(ESBUILD.1), |folder| {
        script.write_below(folder)?;
        install(folder, &pinned(&[ESBUILD]), "esbuild", options)
    })
}

/// The project's node_modules. If it has none, its dependencies are installed in the cache, and it stays untouched.
fn packages(root: &Path, mut dependencies: Dependencies, options: &Options) -> Result<PathBuf, Error> {
    let own = root.join("node_modules");
    dependencies.remove("scorebox");
    if own.exists() || dependencies.is_empty() {
        return Ok(own);
    }
    // Anything else names a folder, an archive, a repository or a server.
    let is_range = |range: &str| !range.starts_with('.') && !range.contains([':', '/', '\\']);
    if let Some((name, range)) = dependencies.iter().find(|(_, range)| !is_range(range)) {
        return Err(Error::Source(format!(
            "{} depends on {name} as `{range}`, which is not a version in the npm registry; \
             if you trust it, run `npm install --ignore-scripts` there",
            root.join("package.json").display()
        )));
    }
    let names = dependencies.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    let key = Key::default().with(json!(dependencies).to_string());
    let folder = cache::folder(options, "npm", key, |folder| install(folder, &dependencies, &names, options))?;
    Ok(fs_err::canonicalize(folder)?.join("node_modules"))
}

fn install(folder: &Path, dependencies: &Dependencies, what: &str, options: &Options) -> Result<(), Error> {
    if options.offline {
        return Err(Error::Offline(what.to_owned()));
    }
    (options.notify)(&format!("Installing {what} from npm, once"));
    fs_err::write(folder.join("package.json"), json!({ "dependencies": dependencies }).to_string())?;
    let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    npm.current_dir(folder).args([
        "install",
        "--prefix=.",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
    ]);
    // npm runs the `prepare` script of a dependency that comes from git, even when told to ignore scripts.
    npm.arg("--git=git-dependencies-are-refused");
    tool::run(&mut npm, INSTALL, tool::BUILD_LIMIT).map(drop)
}
