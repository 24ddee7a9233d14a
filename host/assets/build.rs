//! Lists the files to embed. `include_dir!` would also take what tools leave in a checkout, and hide edits from cargo.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDERS: [&str; 5] = ["builtins", "sdk", "starter", "templates", "worker"];

fn main() -> io::Result<()> {
    let mut paths = Vec::new();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        collect(folder, &mut paths)?;
    }
    paths.sort();

    let mut table = String::from("&[\n");
    for path in paths {
        let bytes = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
        table += &format!("File {{ path: {path:?}, bytes: {bytes} }},\n");
    }
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(output.join("files.rs"), table + "]")
}

fn collect(folder: &str, paths: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().display().to_string();
        if is_left_by_a_tool(&name) {
            continue;
        }
        let path = format!("{folder}/{name}");
        if Path::new(&path).is_dir() {
            collect(&path, paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}

fn is_left_by_a_tool(name: &str) -> bool {
    let is_hidden = name.starts_with('.') && !name.ends_with(".in");
    is_hidden || matches!(name, "__pycache__" | "node_modules")
}
