//! `--allow TARGET:CAPABILITY`, and the one plugin that TARGET names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use scorebox_model::spelled;
use scorebox_model::text::did_you_mean;
use scorebox_store::Manifest;
use scorebox_suite::{GrantFlag, RunRequest, Spec};

/// Where a plugin comes from, however that was spelt.
#[derive(Clone, Debug, PartialEq)]
enum Location {
    File(PathBuf),
    /// A built-in, a program or an address.
    Named(String),
}

impl Location {
    fn of(spec: &Spec) -> Self {
        if scorebox_registry::is_address(&spec.source) {
            return Self::Named(spec.source.clone());
        }
        let path = spec.folder.join(&spec.source);
        if looks_like_a_source(&spec.source) || path.is_file() {
            return Self::File(real_path(&path));
        }
        Self::Named(spec.source.clone())
    }
}

/// What a flag's target means in one suite.
#[derive(Debug)]
enum Target<'a> {
    /// All that the suite takes from one plugin, or the entry after `#`.
    Plugin {
        location: Location,
        entry: Option<&'a str>,
    },
    /// The step that the user gave this name.
    GivenName(&'a str),
    /// The step that its plugin gave this name.
    EntryName(&'a str),
    Nothing,
}

/// Whether `flag` is about the step `name` from `spec`.
pub(super) fn covers(flag: &GrantFlag, run: &RunRequest, spec: &Spec, name: &str) -> Result<bool> {
    Ok(match resolve(&flag.target, &specs_with(run, spec))? {
        Target::Plugin { location, entry } => {
            let is_the_entry = entry.is_none() || entry == spec.entry.as_deref();
            location == Location::of(spec) && is_the_entry
        }
        Target::GivenName(given) => spec.name.as_deref() == Some(given),
        Target::EntryName(entry) => spec.name.is_none() && name == entry,
        Target::Nothing => false,
    })
}

/// A plugin names its own entries, and could name one after whatever is granted something. So all that the user
/// wrote comes first.
fn resolve<'a>(target: &'a str, specs: &[&Spec]) -> Result<Target<'a>> {
    if let Some(location) = find_plugin(target, specs)? {
        return Ok(Target::Plugin { location, entry: None });
    }
    if let Some((source, entry)) = target.rsplit_once('#')
        && let Some(location) = find_plugin(source, specs)?
    {
        return Ok(Target::Plugin { location, entry: Some(entry) });
    }
    if specs.iter().any(|spec| spec.name.as_deref() == Some(target)) {
        return Ok(Target::GivenName(target));
    }
    Ok(if looks_like_a_source(target) { Target::Nothing } else { Target::EntryName(target) })
}

/// The one plugin of `specs` that `target` names: by its path from here, else as it was written, else by its last parts.
fn find_plugin(target: &str, specs: &[&Spec]) -> Result<Option<Location>> {
    let from_here = Location::File(real_path(Path::new(target)));
    let mut fitting = specs_that(specs, |spec| Location::of(spec) == from_here);
    if fitting.is_empty() {
        fitting = specs_that(specs, |spec| spec.source == target);
    }
    // A file that is here and is not in the run is still the one that the user means.
    if fitting.is_empty() && !Path::new(target).is_file() {
        fitting = specs_that(specs, |spec| ends_with(spec, target));
    }
    let Some(first) = fitting.first() else { return Ok(None) };
    let location = Location::of(first);
    if let Some(other) = fitting.iter().find(|spec| Location::of(spec) != location) {
        bail!(
            "{option} names `{target}`, which fits both {} and {}; write the whole path of the one that you trust",
            path_from_here(first),
            path_from_here(other),
            option = spelled!("--allow", "`allow`")
        );
    }
    Ok(Some(location))
}

fn specs_that<'s>(specs: &[&'s Spec], fits: impl Fn(&Spec) -> bool) -> Vec<&'s Spec> {
    specs.iter().copied().filter(|spec| fits(spec)).collect()
}

fn ends_with(spec: &Spec, target: &str) -> bool {
    let is_file = matches!(Location::of(spec), Location::File(_));
    is_file && looks_like_a_source(target) && spec.folder.join(&spec.source).ends_with(target)
}

fn looks_like_a_source(text: &str) -> bool {
    text.contains(['.', '/', '\\', ':', '#'])
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn path_from_here(spec: &Spec) -> String {
    match Location::of(spec) {
        Location::File(_) => spec.folder.join(&spec.source).display().to_string(),
        Location::Named(name) => name,
    }
}

/// `scorebox test` has a SPEC that is in no suite.
fn specs_with<'s>(run: &'s RunRequest, spec: &'s Spec) -> Vec<&'s Spec> {
    run.specs().chain([spec]).collect()
}

/// What to write in `--allow` for the plugin of `spec` and no other.
pub fn target_for(run: &RunRequest, spec: &Spec) -> String {
    match find_plugin(&spec.source, &specs_with(run, spec)) {
        Ok(Some(location)) if location == Location::of(spec) => spec.source.clone(),
        _ => path_from_here(spec),
    }
}

/// Refuses a flag of `run` that names none of the steps in `manifest`, or two of them.
pub fn check_flags(run: &RunRequest, manifest: &Manifest) -> Result<()> {
    let specs: Vec<&Spec> = run.specs().collect();
    let names = || manifest.steps().map(|step| step.name.as_str());
    for GrantFlag { target, .. } in &run.allow {
        let fitting = match resolve(target, &specs)? {
            Target::Plugin { entry: None, .. } => 1,
            Target::Plugin { location, entry } => {
                let is_named = |spec: &&Spec| Location::of(spec) == location && spec.entry.as_deref() == entry;
                usize::from(specs.iter().any(is_named))
            }
            Target::GivenName(given) => specs.iter().filter(|spec| spec.name.as_deref() == Some(given)).count(),
            Target::EntryName(entry) => names().filter(|name| *name == entry).count(),
            Target::Nothing => 0,
        };
        if fitting > 1 {
            bail!(
                "{option} names `{target}`, which several steps are called; name the file of the one that you trust",
                option = spelled!("--allow", "`allow`")
            );
        }
        if fitting == 0 && run.only.is_empty() {
            let hint = did_you_mean(target, names());
            bail!(
                "{option} names `{target}`, which is neither a scorer nor a plugin of this run{hint}",
                option = spelled!("--allow", "`allow`")
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of `specs` get the grant for `target`, if each has an entry called `entry`.
    fn covered(target: &str, specs: &[&str], entry: &str) -> Result<Vec<bool>> {
        let flag: GrantFlag = format!("{target}:llm").parse().unwrap();
        let run =
            RunRequest { scorers: specs.iter().map(|spec| spec.parse().unwrap()).collect(), ..RunRequest::default() };
        run.scorers.iter().map(|spec| covers(&flag, &run, spec, spec.name.as_deref().unwrap_or(entry))).collect()
    }

    #[test]
    fn a_grant_names_one_file() {
        assert_eq!(covered("j.wasm", &["j.wasm", "vendor/j.wasm"], "tone").unwrap(), [true, false]);
        assert_eq!(covered("a/j.wasm", &["b/a/j.wasm", "a/j.wasm"], "tone").unwrap(), [false, true]);
        assert_eq!(covered("j.wasm", &["a/j.wasm", "oci://host/j.wasm"], "tone").unwrap(), [true, false]);
        assert_eq!(covered("j.wasm#a", &["j.wasm#a", "j.wasm#b", "v/j.wasm#a"], "a").unwrap(), [true, false, false]);
        assert!(covered("j.wasm", &["a/j.wasm", "b/j.wasm"], "tone").unwrap_err().to_string().contains("fits both"));
        assert_eq!(covered("", &["j.wasm"], "tone").unwrap(), [false]);
    }

    #[test]
    fn an_entry_named_after_what_the_user_wrote_does_not_get_its_grant() {
        assert_eq!(covered("team.wasm", &["other.wasm"], "team.wasm").unwrap(), [false]);
        assert_eq!(covered("http", &["http", "other.wasm"], "http").unwrap(), [true, false]);
        assert_eq!(covered("tone", &["team.wasm(name='tone')", "other.wasm"], "tone").unwrap(), [true, false]);
    }
}
