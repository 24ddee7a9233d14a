//! A Databricks workspace, from the variables or from a profile of `~/.databrickscfg`.

use std::path::PathBuf;

use scorebox_model::Secret;
use scorebox_model::text::excerpt;
use url::Url;

use crate::lookup::{read_ini, value_in};
use crate::token::Issuer;
use crate::{Credential, Error, Lookup};

const HOST: &str = "DATABRICKS_HOST";
const TOKEN: &str = "DATABRICKS_TOKEN";

impl Lookup<'_> {
    /// The workspace's address and credential. A named `profile` comes first, then the variables, then the default
    /// profile. `address` stands in for `DATABRICKS_HOST`.
    pub fn databricks(&mut self, profile: Option<&str>, address: Option<Url>) -> Result<(Url, Credential), Error> {
        let profile = profile.or(self.environment.value("DATABRICKS_CONFIG_PROFILE"));
        let address = match (address, self.first(&[HOST])) {
            (Some(address), _) => address,
            (None, Some(host)) if profile.is_none() => {
                self.chosen_by = Some(host);
                workspace_url(host.value, HOST)?
            }
            (None, _) => return self.databricks_profile(profile),
        };
        let credential = self.databricks_variables(&address)?;
        Ok((address, credential))
    }

    fn databricks_variables(&self, workspace: &Url) -> Result<Credential, Error> {
        if let Some(token) = self.first(&[TOKEN]) {
            return self.bearer(token);
        }
        if let Some(id) = self.first(&["DATABRICKS_CLIENT_ID"]) {
            let secret = self.require(&["DATABRICKS_CLIENT_SECRET"])?;
            self.entrust(secret)?;
            let source = "DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET";
            return Ok(service_principal(workspace, id.value, secret.value.trim(), source));
        }
        let program = self.databricks_program().ok_or_else(|| self.missing(TOKEN))?;
        self.entrust_own("the token of `databricks auth login`")?;
        let choice = format!("--host={}", workspace.origin().ascii_serialization());
        Ok(Credential::token(Issuer::DatabricksCli { program, choice }))
    }

    fn databricks_profile(&self, named: Option<&str>) -> Result<(Url, Credential), Error> {
        let in_home = || Some(self.home()?.join(".databrickscfg"));
        let path = self.own("DATABRICKS_CONFIG_FILE").map(PathBuf::from).or_else(in_home).unwrap_or_default();
        let profiles = read_ini(&path)?;
        let default = profiles.get("__settings__").and_then(|settings| value_in(settings, "default_profile"));
        let name = named.or(default).unwrap_or("DEFAULT");
        let source = format!("the profile `{}` of {}", excerpt(name, 60), path.display());
        let Some(profile) = profiles.get(name).filter(|profile| !profile.is_empty()) else {
            return Err(match named {
                Some(_) => Error::invalid(source, "does not exist; make it with `databricks auth login`"),
                None => self.missing("DATABRICKS_HOST (or a default profile in ~/.databrickscfg)"),
            });
        };
        let value = |key| value_in(profile, key);
        let host =
            value("host").ok_or_else(|| Error::invalid(&source, "has no `host`; add the workspace's address"))?;
        let workspace = workspace_url(host, &source)?;
        let credential = match (value("auth_type"), value("token"), value("client_id").zip(value("client_secret"))) {
            (None | Some("pat"), Some(token), _) => Credential::key(&source, "authorization", "Bearer ", token)?,
            (None | Some("oauth-m2m"), _, Some((id, secret))) => service_principal(&workspace, id, secret, &source),
            (None | Some("databricks-cli"), ..) if let Some(program) = self.databricks_program() => {
                Credential::token(Issuer::DatabricksCli { program, choice: format!("--profile={name}") })
            }
            _ => {
                let problem = "signs in in a way that scorebox lacks; give it a `token`, or a `client_id` and a \
                               `client_secret`, or install the `databricks` program and run `databricks auth login`";
                return Err(Error::invalid(source, problem));
            }
        };
        Ok((workspace, credential))
    }

    fn databricks_program(&self) -> Option<PathBuf> {
        self.program(&format!("databricks{}", std::env::consts::EXE_SUFFIX))
    }
}

fn service_principal(workspace: &Url, client_id: &str, client_secret: &str, source: &str) -> Credential {
    let mut url = workspace.clone();
    url.set_path("/oidc/v1/token");
    let client_secret = Secret::new(client_secret);
    Credential::token(Issuer::Databricks {
        url,
        client_id: client_id.to_owned(),
        client_secret,
        source: source.to_owned(),
    })
}

/// Databricks' own tools take a bare host, and an address from the browser, which ends in `?o=WORKSPACE`.
fn workspace_url(host: &str, setting: &str) -> Result<Url, Error> {
    let address = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.authority().find('@').is_none();
    let mut url = Url::parse(&address).ok().filter(is_plain).ok_or_else(|| {
        Error::invalid(setting, "has no workspace's address; write one such as https://acme.cloud.databricks.com")
    })?;
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}
