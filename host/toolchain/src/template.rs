//! New projects. Each carries the SDK that it needs, and so builds without a registry of ours.

use std::io;
use std::path::Path;

use scorebox_assets::{File, GO_SDK, JAVASCRIPT_SDK, RUST_SDK, TEMPLATES, WIT};

use crate::Error;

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

    let template = format!("{language:?}").to_lowercase();
    for file in TEMPLATES.files_in(&template).chain(TEMPLATES.files_in("common")) {
        let text = file.text().replace(PLACEHOLDER, &name);
        write(&folder.join(real_path(file)), &text)?;
    }
    for file in sdk_of(language) {
        write(&folder.join("sdk").join(real_path(file)), file.text())?;
    }
    Ok(())
}

fn sdk_of(language: Language) -> Vec<File> {
    match language {
        Language::Rust => RUST_SDK.files().chain([File { path: "wit/scorebox.wit", bytes: WIT.as_bytes() }]).collect(),
        Language::Go => GO_SDK.files().collect(),
        Language::Js | Language::Ts => {
            JAVASCRIPT_SDK.files().filter(|file| file.path == "package.json" || file.path.starts_with("src/")).collect()
        }
        // The build supplies these.
        Language::Python | Language::C => Vec::new(),
    }
}

fn real_path(file: File) -> &'static str {
    file.path.trim_end_matches(".in")
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    fs_err::create_dir_all(path.parent().expect("the file is in the project's folder"))?;
    fs_err::write(path, text)
}
