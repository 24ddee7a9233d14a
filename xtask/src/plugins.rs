//! Builds the built-in plugins, and checks that the checked-in ones are what their sources give.
//!
//! Each has two files: the component, and the names of its entries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use crate::reproducible;
use crate::tools::{PINNED_RUST, WASM_TARGET, root, run};

/// Each is a package in a folder of that name under `plugins/`.
const BUILTINS: &[&str] =
    &["checks", "checks-code", "checks-regex", "checks-schema", "checks-traces", "judges", "adapters"];
const FOLDER: &str = "host/assets/builtins";

/// Contents by file name.
type Files = BTreeMap<String, Vec<u8>>;

/// Builds the plugins `names`, or all of them.
pub fn build(names: &[String]) -> Result<()> {
    let mut chosen: Vec<&str> = names.iter().map(String::as_str).collect();
    for name in &chosen {
        ensure!(BUILTINS.contains(name), "`{name}` is not one of the plugins: {}", BUILTINS.join(", "));
    }
    if chosen.is_empty() {
        chosen.extend(BUILTINS);
    }
    for (name, contents) in files_of(&chosen)? {
        fs_err::write(root().join(FOLDER).join(name), contents)?;
    }
    Ok(())
}

/// Builds every plugin, and fails unless the checked-in folder holds exactly those bytes.
pub fn check() -> Result<()> {
    let faults = differences(&files_of(BUILTINS)?, &read_folder(&root().join(FOLDER))?);
    ensure!(
        faults.is_empty(),
        "{FOLDER} is not what Rust {PINNED_RUST} builds from plugins/:\n  {}\n\
         If you changed the sources, run `cargo xtask plugins` and commit the result.",
        faults.join("\n  ")
    );
    eprintln!("{FOLDER} is what its sources give");
    Ok(())
}

fn differences(built: &Files, checked_in: &Files) -> Vec<String> {
    let mut faults = Vec::new();
    for (name, contents) in built {
        match checked_in.get(name) {
            None => faults.push(format!("{name} is missing")),
            Some(found) if found != contents => faults.push(format!("{name} differs")),
            Some(_) => {}
        }
    }
    for name in checked_in.keys() {
        if !built.contains_key(name) {
            faults.push(format!("{name} has no source; delete it"));
        }
    }
    faults
}

fn read_folder(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        files.insert(entry.file_name().display().to_string(), fs_err::read(entry.path())?);
    }
    Ok(files)
}

fn files_of(plugins: &[&str]) -> Result<Files> {
    let mut files = Files::new();
    for name in plugins {
        let module = fs_err::read(compile(name)?)?;
        let component = ComponentEncoder::default().validate(true).module(&module)?.encode()?;
        files.insert(format!("{name}.wasm"), component);
        files.insert(format!("{name}.entries"), entries(&module)?.into_bytes());
    }
    Ok(files)
}

/// One package at a time, so that no plugin gets the features that another asks of a shared dependency.
fn compile(name: &str) -> Result<PathBuf> {
    let workspace = root().join("plugins");
    let target = workspace.join("target/builtins");
    run(reproducible::cargo()?
        .current_dir(workspace)
        .args(["build", "--release", "--locked", "--package", name, "--target", WASM_TARGET, "--target-dir"])
        .arg(&target))?;
    Ok(target.join(WASM_TARGET).join(format!("release/{}.wasm", name.replace('-', "_"))))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn files(list: &[(&str, &str)]) -> Files {
        list.iter().map(|(name, contents)| (name.to_string(), contents.as_bytes().to_vec())).collect()
    }

    #[test]
    fn a_swapped_missing_or_added_file_is_named() {
        let built = files(&[("a.wasm", "a"), ("b.wasm", "b")]);
        assert!(differences(&built, &built).is_empty());

        let swapped = files(&[("a.wasm", "b"), ("b.wasm", "a")]);
        assert_eq!(differences(&built, &swapped), ["a.wasm differs", "b.wasm differs"]);

        let renamed = files(&[("a.wasm", "a"), ("c.wasm", "b")]);
        assert_eq!(differences(&built, &renamed), ["b.wasm is missing", "c.wasm has no source; delete it"]);
    }
}
