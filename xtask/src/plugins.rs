//! Builds the built-in plugins into the files that the engine embeds.
//!
//! Each has three files: the component, the names of its entries, and a digest of its sources. Staleness is judged by
//! that digest, because the bytes of a component differ between compilers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use toml::{Table, Value};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use crate::tools::{guest_cargo, root, run};

/// Each is a package in a folder of that name under `plugins/`.
const BUILTINS: &[&str] = &["checks", "checks-regex", "checks-schema", "checks-traces", "judges", "adapters"];
const TARGET: &str = "wasm32-unknown-unknown";
const FLAGS: &[&str] = &["-Ctarget-feature=+simd128,+bulk-memory", "--cfg=getrandom_backend=\"custom\""];

/// Builds the plugins `names`, or all of them.
pub fn build(names: &[String]) -> Result<()> {
    for name in names {
        ensure!(BUILTINS.contains(&name.as_str()), "`{name}` is not one of the plugins: {}", BUILTINS.join(", "));
    }
    for name in BUILTINS.iter().filter(|name| names.is_empty() || names.iter().any(|wanted| wanted == *name)) {
        let module = compile(name)?;
        let component = ComponentEncoder::default().validate(true).module(&module)?.encode()?;
        fs_err::create_dir_all(builtins())?;
        fs_err::write(output(name, "wasm"), &component)?;
        fs_err::write(output(name, "entries"), entries(&module)?)?;
        fs_err::write(output(name, "digest"), source_digest(name)?)?;
        eprintln!("{name}.wasm: {} KiB", component.len() / 1024);
    }
    Ok(())
}

/// Fails if a plugin's sources have changed since it was built.
pub fn check_fresh() -> Result<()> {
    for name in BUILTINS {
        let is_fresh = fs_err::read_to_string(output(name, "digest"))?.trim() == source_digest(name)?.trim();
        ensure!(is_fresh, "the sources of {name}.wasm have changed; run `cargo xtask plugins {name}`");
    }
    Ok(())
}

fn workspace() -> PathBuf {
    root().join("plugins")
}

fn builtins() -> PathBuf {
    root().join("host/engine/builtins")
}

fn output(name: &str, extension: &str) -> PathBuf {
    builtins().join(format!("{name}.{extension}"))
}

fn compile(name: &str) -> Result<Vec<u8>> {
    // Panic messages hold source paths, which must not name the builder's folders.
    let cargo_home =
        std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let registries = fs_err::read_dir(cargo_home.context("cannot find cargo's home folder")?.join("registry/src"))?;
    let mut flags = Vec::from_iter(FLAGS.iter().map(ToString::to_string));
    for folder in registries {
        flags.push(format!("--remap-path-prefix={}=crates", folder?.path().display()));
    }
    flags.push(format!("--remap-path-prefix={}=.", root().display()));

    let target = workspace().join("target");
    run(guest_cargo()?
        .current_dir(workspace())
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .args(["build", "--release", "--package", name, "--target", TARGET, "--target-dir"])
        .arg(&target))?;
    Ok(fs_err::read(target.join(TARGET).join(format!("release/{}.wasm", name.replace('-', "_"))))?)
}

/// One name a line, from the paths that the SDK's `plugin!` leaves in a custom section.
fn entries(module: &[u8]) -> Result<String> {
    let section = Parser::new(0).parse_all(module).find_map(|payload| match payload {
        Ok(Payload::CustomSection(section)) if section.name() == "scorebox-entries" => Some(section.data()),
        _ => None,
    });
    let paths = str::from_utf8(section.context("the crate does not call `plugin!`")?)?;
    Ok(paths.lines().filter_map(|path| path.rsplit(':').next()).flat_map(|name| [name.trim(), "\n"]).collect())
}

/// Covers the plugin, the shared crate, the SDK, the interface, the build settings and the versions of its own dependencies.
fn source_digest(name: &str) -> Result<String> {
    let mut hasher = Sha256::new();
    let mut add = |text: &str| hasher.update([&text.replace("\r\n", "\n"), "\0"].concat());
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && !["tests", "tests.rs", "target", "README.md", "LICENSE"].contains(&&*name)
    };
    for folder in [name, "common", "sdk/rust"] {
        let walk = walkdir::WalkDir::new(workspace().join(folder)).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_source) {
            let entry = entry?;
            if entry.file_type().is_file() {
                add(&entry.path().strip_prefix(workspace())?.to_string_lossy().replace('\\', "/"));
                add(&fs_err::read_to_string(entry.path())?);
            }
        }
    }
    let manifest = read_toml(&workspace().join("Cargo.toml"))?;
    add(&manifest["workspace"]["package"].to_string());
    add(&manifest["profile"]["release"].to_string());
    FLAGS.iter().copied().for_each(&mut add);
    locked_dependencies(name)?.iter().for_each(|package| add(package));
    Ok(hex::encode(hasher.finalize()) + "\n")
}

/// `NAME VERSION` of everything in the lock file that `name` depends on.
fn locked_dependencies(name: &str) -> Result<BTreeSet<String>> {
    let lock = read_toml(&workspace().join("Cargo.lock"))?;
    let packages = lock["package"].as_array().context("the lock file lists no packages")?;
    let label = |package: &Value| ["name", "version"].map(|key| package[key].as_str().unwrap_or_default()).join(" ");
    let (mut found, mut wanted) = (BTreeSet::new(), vec![name]);
    while let Some(name) = wanted.pop() {
        // The lock file adds the version to a dependency's name only where there are several.
        let is_named = |package: &&Value| package["name"].as_str() == Some(name) || label(package) == name;
        let package = packages.iter().find(is_named).with_context(|| format!("`{name}` is not in the lock file"))?;
        if found.insert(label(package)) {
            let dependencies = package.get("dependencies").and_then(Value::as_array).into_iter().flatten();
            wanted.extend(dependencies.filter_map(Value::as_str));
        }
    }
    Ok(found)
}

fn read_toml(path: &Path) -> Result<Table> {
    Ok(fs_err::read_to_string(path)?.parse()?)
}
