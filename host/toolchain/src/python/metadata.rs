//! What a script declares: its inline metadata (PEP 723), or else its project's requirements.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::project::Pyproject;
use super::sources::Sources;
use crate::Error;

/// The dependencies and data files of a script.
pub(super) struct Metadata {
    /// The requirements in the file itself.
    pub(super) declared: Vec<Requirement>,
    /// Without those, the ones of its project that it imports.
    pub(super) listed: Vec<Requirement>,
    /// The declared ones, or else those that it imports of the `requirements.txt` beside it.
    pub(super) for_sandbox: Vec<Requirement>,
    pub(super) include: Vec<PathBuf>,
}

/// A package from the index, with its version bounds. It cannot be an option of pip, a path or a URL.
#[derive(Clone)]
pub(super) struct Requirement {
    /// Its name in lower case, with `_` between words.
    pub(super) name: String,
    pub(super) text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    dependencies: Option<Vec<String>>,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    scorebox: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    include: Vec<PathBuf>,
}

impl Metadata {
    /// Reads the declarations of the entry file, which the user calls `shown`.
    pub(super) fn read(shown: &Path, sources: &Sources) -> Result<Self, Error> {
        let block: Block = toml::from_str(&script_block(&sources.text))
            .map_err(|error| Error::Source(format!("the `# /// script` block of {}: {error}", shown.display())))?;
        let include = block.tool.scorebox.include;
        let Some(texts) = block.dependencies else {
            let beside = imported_requirements(sources.folder(), sources)?;
            let mut listed = beside.clone();
            if let Some(project) = sources.project() {
                // A line that cannot be used is no reason to refuse a script whose packages may well be installed.
                let mut outer = imported_requirements(project, sources).unwrap_or_default();
                let dependencies = Pyproject::read(project).dependencies;
                let imported = dependencies.iter().filter(|text| is_imported(text, sources));
                outer.extend(imported.flat_map(|text| Requirement::parse(text, project)));
                for requirement in outer {
                    if listed.iter().all(|known| known.name != requirement.name) {
                        listed.push(requirement);
                    }
                }
            }
            return Ok(Self { declared: Vec::new(), listed, for_sandbox: beside, include });
        };
        let mut declared = texts.iter().map(|text| Requirement::parse(text, shown)).collect::<Result<Vec<_>, _>>()?;
        // The sandbox needs no declaration of it, so the real one needs none either.
        let lacks_pydantic = sources.imports("pydantic") && declared.iter().all(|each| each.name != "pydantic");
        if lacks_pydantic && !declared.is_empty() {
            declared.push(Requirement::parse("pydantic", shown)?);
        }
        Ok(Self { for_sandbox: declared.clone(), declared, listed: Vec::new(), include })
    }
}

/// The block's TOML, on the lines that it has in the file, so that an error names the right one.
fn script_block(source: &str) -> String {
    let lines = || source.trim_start_matches('\u{feff}').lines().map(str::trim_end);
    let Some(start) = lines().position(|line| line == "# /// script") else { return String::new() };
    let block = lines().skip(start + 1).take_while(|line| *line != "# ///").map_while(|line| line.strip_prefix('#'));
    block.fold("\n".repeat(start + 1), |toml, line| toml + line + "\n")
}

/// A `requirements.txt` serves a whole project, so only the packages that the script imports are taken from it.
fn imported_requirements(folder: &Path, sources: &Sources) -> Result<Vec<Requirement>, Error> {
    let file = folder.join("requirements.txt");
    if !file.is_file() {
        return Ok(Vec::new());
    }
    sources.check_inside(&file, folder)?;
    let text = fs_err::read_to_string(&file)?;
    // Comments, hashes and line continuations follow the requirement.
    let lines = text.lines().map(|line| line.split(['#', '\\']).next().unwrap_or(line));
    lines
        .map(|line| line.split(" --hash").next().unwrap_or(line))
        .filter(|line| is_imported(line, sources))
        .map(|line| Requirement::parse(line, &file))
        .collect()
}

fn is_imported(requirement: &str, sources: &Sources) -> bool {
    let package = package_name(requirement);
    sources.foreign_packages().any(|module| provides(&package, &module.to_lowercase()))
}

/// Whether a package of this name is likely to hold `module`.
fn provides(package: &str, module: &str) -> bool {
    let affixes = [("", ""), ("py", ""), ("python_", ""), ("", "_py"), ("", "_python"), ("", "s")];
    let bare = |(prefix, suffix): (&str, &str)| package.strip_prefix(prefix)?.strip_suffix(suffix);
    let renamed = [("beautifulsoup4", "bs4"), ("pillow", "pil"), ("scikit_learn", "sklearn")];
    affixes.into_iter().any(|affix| bare(affix) == Some(module)) || renamed.contains(&(package, module))
}

fn package_name(requirement: &str) -> String {
    let name = requirement.trim().chars().take_while(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c));
    name.collect::<String>().to_lowercase().replace(['-', '.'], "_")
}

impl Requirement {
    pub(super) fn parse(text: &str, file: &Path) -> Result<Self, Error> {
        let text = text.trim();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_.,;[]()<>=!~*+'\"".contains(c);
        if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) || !text.chars().all(is_plain) {
            return Err(Error::Source(format!(
                "{} requires {text:?}; name a package and its version, such as \"sqlglot==27.0\", as options, paths \
                 and URLs are refused",
                file.display()
            )));
        }
        Ok(Self { name: package_name(text), text: text.to_owned() })
    }
}
