//! New projects. Each carries the SDK that it needs, and so builds without a registry of ours.

use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};

use crate::{Error, javascript};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static RUST_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk/rust");
static GO_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk/go");

/// What the templates call the project.
const PLACEHOLDER: &str = "my-scorers";

/// A language that plugins are written in.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Language {
    /// MLflow's `@scorer` functions.
    Python,
    /// JavaScript.
    Js,
    /// TypeScript.
    Ts,
    /// Rust, the fastest.
    Rust,
    /// C.
    C,
    /// Go.
    Go,
}

/// Writes a project with one scorer and its cases into `folder`, which must be empty or absent.
pub fn create(language: Language, folder: &Path) -> Result<(), Error> {
    let absolute = std::path::absolute(folder)?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if !is_plain {
        let rule = "start it with a letter, and use only letters, digits, `-` and `_`";
        return Err(Error::Source(format!("`{name}` cannot name a project; {rule}")));
    }
    fs_err::create_dir_all(folder)?;
    if fs_err::read_dir(folder)?.next().is_some() {
        return Err(Error::Source(format!("{} is not empty; choose another name", folder.display())));
    }

    let template = TEMPLATES.get_dir(format!("{language:?}").to_lowercase()).expect("each language has a template");
    unpack(template.entries(), folder, &name)?;
    unpack(TEMPLATES.get_dir("common").expect("it is embedded").entries(), folder, &name)?;
    let sdk = match language {
        Language::Rust => RUST_SDK.entries().iter().collect(),
        Language::Go => GO_SDK.entries().iter().collect(),
        Language::Js | Language::Ts => {
            ["package.json", "src"].iter().filter_map(|name| javascript::SDK.get_entry(name)).collect()
        }
        // The build supplies these.
        Language::Python | Language::C => Vec::new(),
    };
    unpack(sdk, &folder.join("sdk"), &name)
}

fn unpack<'a>(entries: impl IntoIterator<Item = &'a DirEntry<'a>>, folder: &Path, project: &str) -> Result<(), Error> {
    for entry in entries {
        fs_err::create_dir_all(folder)?;
        // `.in` hides a Cargo.toml or a .gitignore from `cargo package`, which would act on it.
        let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        let path = folder.join(name.trim_end_matches(".in"));
        match entry {
            DirEntry::Dir(dir) => unpack(dir.entries(), &path, project)?,
            DirEntry::File(file) => {
                fs_err::write(path, String::from_utf8_lossy(file.contents()).replace(PLACEHOLDER, project))?;
            }
        }
    }
    Ok(())
}
