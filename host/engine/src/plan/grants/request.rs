//! What one step asks to reach, set against what it was granted.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use scorebox_broker::origin_of;
use scorebox_model::{Access, Capabilities, Grant};
use scorebox_suite::{RunRequest, Spec, grant_option};

use super::target::{covers, target_for};

/// One step's request, and who may approve it.
pub struct AccessRequest<'a> {
    pub name: &'a str,
    pub spec: &'a Spec,
    pub asked: &'a Capabilities,
    /// The models that any entry of its plugin names. One grant approves them all, so a refusal lists them all.
    pub plugin_models: Vec<String>,
    /// The user named this built-in, which grants it what its config names.
    pub is_trusted: bool,
    /// The model behind `chat`, should it ask for one.
    pub model: Option<String>,
}

/// The grants that cover the step `name` of `spec`, each with the folder that its paths start from.
pub fn grants_for<'a>(run: &'a RunRequest, spec: &'a Spec, name: &str) -> Result<Vec<(&'a Grant, &'a Path)>> {
    let mut grants = Vec::new();
    for flag in &run.allow {
        if covers(flag, run, spec, name)? {
            grants.push((&flag.grant, Path::new("")));
        }
    }
    grants.push((&spec.allow, &*spec.folder));
    Ok(grants)
}

/// The variables that `grants` give the step `name`, and if it `takes_folders` those too.
pub fn readable(grants: &[(&Grant, &Path)], name: &str, takes_folders: bool) -> Result<Access> {
    let mut access = Access::default();
    for (grant, base) in grants {
        access.env.extend(grant.env.iter().cloned());
        for folder in grant.read.iter().filter(|_| takes_folders) {
            let path = fs_err::canonicalize(base.join(folder))?;
            anyhow::ensure!(
                path.is_dir(),
                "`{name}` is granted `{folder}`, which is not a folder; grant the folder that holds it"
            );
            access.read.insert(folder.clone(), path);
        }
    }
    Ok(access)
}

/// The name and the real path of the folder that `database` is, or is in.
fn database_folder(database: &str, base: &Path) -> Result<(String, PathBuf)> {
    let (folder, file) = database.split_at(database.rfind(std::path::is_separator).map_or(0, |at| at + 1));
    let path = base.join(database);
    anyhow::ensure!(file.is_empty() || path.is_file(), "there is no file {}; correct `database`", path.display());
    let name = if folder.is_empty() { "." } else { folder };
    Ok((name.to_owned(), fs_err::canonicalize(base.join(name))?))
}

impl AccessRequest<'_> {
    /// What the step may reach, or a refusal with the exact grant to add.
    pub fn settle(self, run: &RunRequest) -> Result<Access> {
        let Self { name, spec, asked, .. } = self;
        let grants = grants_for(run, spec, name)?;

        let origins =
            |urls: &mut dyn Iterator<Item = &String>| urls.map(|url| origin_of(url)).collect::<Result<Vec<_>, _>>();
        let granted_origins = origins(&mut grants.iter().flat_map(|(grant, _)| &grant.http))?;
        let asked_origins = origins(&mut asked.http.iter().filter(|origin| *origin != "*"))?;
        let asks_any_origin = asked_origins.len() < asked.http.len();
        let takes = |capability: &str| asked.optional.iter().any(|optional| optional == capability);
        let has_llm = grants.iter().any(|(grant, _)| grant.llm);
        let asks_llm =
            asked.llm || asked.embeds || !asked.models.is_empty() || (takes("llm") && has_llm && self.model.is_some());

        let mut missing = Grant::default();
        if !self.is_trusted {
            missing.llm = asks_llm && !has_llm;
            missing.http = asked_origins.iter().filter(|origin| !granted_origins.contains(origin)).cloned().collect();
        }
        if asks_any_origin && granted_origins.is_empty() && missing.http.is_empty() {
            missing.http.push("https://HOST".to_owned());
        }
        let asks_read = asked.read || (asked.database.is_some() && !self.is_trusted);
        if asks_read && grants.iter().all(|(grant, _)| grant.read.is_empty()) {
            missing.read.push("FOLDER".to_owned());
        }
        if missing != Grant::default() {
            bail!(self.refusal(run, &missing));
        }

        let mut access = Access { http: asked_origins, ..readable(&grants, name, asks_read || takes("read"))? };
        if let Some(database) = asked.database.as_ref().filter(|_| self.is_trusted) {
            access.read.extend([database_folder(database, &spec.folder).with_context(|| format!("in `{name}`"))?]);
        }
        // For a built-in, a further origin is how the user says that its host may have a private address.
        if asks_any_origin || takes("http") || (self.is_trusted && !access.http.is_empty()) {
            access.http.extend(granted_origins);
            access.http.sort();
            access.http.dedup();
        }
        if asks_llm {
            access.model = Some(self.model.with_context(|| {
                let example = if asked.embeds { "text-embedding-3-small" } else { "gpt-6-luna" };
                format!("`{name}` needs a model of its own; add model=\"openai:/{example}\" or another")
            })?);
            access.approved_models.clone_from(&asked.models);
            access.base_url.clone_from(&spec.base_url);
            access.extra_headers.clone_from(&spec.extra_headers);
            access.inference_params.clone_from(&spec.inference_params);
        }
        if access.calls_out() {
            access.secrets.clone_from(&spec.secrets);
            access.cache = spec.cache;
        }
        Ok(access)
    }

    fn refusal(&self, run: &RunRequest, missing: &Grant) -> String {
        let mut wants = Vec::new();
        let mut capabilities = Vec::new();
        let mut keys = Vec::new();
        if missing.llm {
            wants.push(match &self.plugin_models[..] {
                [] => "call a model".to_owned(),
                models => format!("call the models {}", models.join(", ")),
            });
            capabilities.push(("llm", None));
            keys.push("llm = true".to_owned());
        }
        for (kind, verb, values) in [("http", "send requests to", &missing.http), ("read", "read", &missing.read)] {
            if !values.is_empty() {
                wants.push(format!("{verb} {}", values.join(", ")));
                capabilities.extend(values.iter().map(|value| (kind, Some(value.as_str()))));
                keys.push(format!("{kind} = {values:?}"));
            }
        }
        format!(
            "`{}` of {} asks to {}, which it was not granted. If you trust it with that, add\n  {}\nor, in its suite table,\n  allow = {{ {} }}",
            self.name,
            self.spec.source,
            wants.join(" and to "),
            grant_option(&target_for(run, self.spec), &capabilities),
            keys.join(", "),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(asked: Capabilities, flags: &[&str]) -> Result<Access> {
        let spec: Spec = "plugins/team.wasm".parse().unwrap();
        let run =
            RunRequest { allow: flags.iter().map(|flag| flag.parse().unwrap()).collect(), ..RunRequest::default() };
        AccessRequest {
            name: "tone",
            spec: &spec,
            asked: &asked,
            plugin_models: Vec::new(),
            is_trusted: false,
            model: Some("openai:/m".into()),
        }
        .settle(&run)
    }

    #[test]
    fn a_capability_needs_both_the_request_and_the_grant() {
        let asks = Capabilities { llm: true, http: vec!["https://a.example".into()], ..Capabilities::default() };
        let refusal = settle(asks.clone(), &["other:llm", "tone:http=https://b.example"]).unwrap_err().to_string();
        assert!(refusal.contains("--allow plugins/team.wasm:llm --allow plugins/team.wasm:http=https://a.example"));
        assert!(refusal.contains(r#"allow = { llm = true, http = ["https://a.example"] }"#));

        let flags = ["team.wasm:llm", "tone:http=https://a.example", "tone:http=https://b.example"];
        let access = settle(asks, &flags).unwrap();
        assert_eq!((access.model.as_deref(), access.http), (Some("openai:/m"), vec!["https://a.example".to_owned()]));
        assert_eq!(settle(Capabilities::default(), &flags).unwrap(), Access::default());
    }
}
