//! Finding keys among the variables, and keeping them from an address that a project's `.env` chose.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use configparser::ini::Ini;
use scorebox_model::{Environment, Variable};

use crate::token::Issuer;
use crate::{Credential, Error};

/// The search for one model's or one server's credential.
pub struct Lookup<'a> {
    /// Who needs it, for messages.
    pub user: String,
    /// The variables.
    pub environment: &'a Environment,
    /// The variable that chose the address, if one did.
    pub chosen_by: Option<Variable<'a>>,
}

/// The sections of an INI file, and the keys of each.
pub(crate) type Sections = HashMap<String, HashMap<String, Option<String>>>;

impl<'a> Lookup<'a> {
    /// The first of `names` that is set.
    pub fn first(&self, names: &[&str]) -> Option<Variable<'a>> {
        names.iter().find_map(|name| self.environment.get(name))
    }

    /// The same, where one must be.
    pub fn require(&self, names: &[&str]) -> Result<Variable<'a>, Error> {
        self.first(names).ok_or_else(|| self.missing(names[0]))
    }

    /// The error for a `variable` that is not set.
    pub fn missing(&self, variable: &str) -> Error {
        Error::Missing { user: self.user.clone(), variable: variable.to_owned() }
    }

    /// `key` in the header `header`, after `prefix`.
    pub fn key(&self, key: Variable<'_>, header: &'static str, prefix: &str) -> Result<Credential, Error> {
        self.entrust(key)?;
        Credential::key(key.name, header, prefix, key.value.trim())
    }

    /// `key` as a bearer token.
    pub fn bearer(&self, key: Variable<'_>) -> Result<Credential, Error> {
        self.key(key, "authorization", "Bearer ")
    }

    /// Azure's key, else its token, else that of `az login`.
    pub fn azure(&self) -> Result<Credential, Error> {
        if let Some(key) = self.first(&["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"]) {
            return self.key(key, "api-key", "");
        }
        if let Some(token) = self.first(&["AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN"]) {
            return self.bearer(token);
        }
        let program = self.program(if cfg!(windows) { "az.cmd" } else { "az" });
        let program = program.ok_or_else(|| self.missing("AZURE_API_KEY (or the Azure CLI, after `az login`)"))?;
        self.entrust_own("the token of `az login`")?;
        Ok(Credential::token(Issuer::AzureCli(program)))
    }

    /// Checks that the address may be sent `secret`.
    pub(crate) fn entrust(&self, secret: Variable<'_>) -> Result<(), Error> {
        match &self.chosen_by {
            Some(address) => Ok(address.may_receive(&secret)?),
            None => Ok(()),
        }
    }

    /// The same for a credential of the user's that is in no variable.
    pub(crate) fn entrust_own(&self, name: &str) -> Result<(), Error> {
        self.entrust(Variable { name, value: "", from_file: false })
    }

    /// A variable that `.env` may not set, as it names a program or a file of settings.
    pub(crate) fn own(&self, name: &str) -> Option<&'a str> {
        self.environment.get(name).filter(|variable| !variable.from_file).map(|variable| variable.value)
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.own(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).map(PathBuf::from)
    }

    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(self.own("PATH")?).filter(|folder| folder.is_absolute());
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    }
}

/// Nothing, if there is no such file.
pub(crate) fn read_ini(path: &Path) -> Result<Sections, Error> {
    if !path.exists() {
        return Ok(Sections::new());
    }
    let unreadable = |cause: String| Error::invalid(path.display().to_string(), format!("cannot be read: {cause}"));
    let mut ini = Ini::new_cs();
    // A password may hold `#` or `;`.
    ini.set_inline_comment_symbols(Some(&[]));
    let text = std::fs::read_to_string(path).map_err(|cause| unreadable(cause.to_string()))?;
    ini.read(text.trim_start_matches('\u{feff}').to_owned()).map_err(unreadable)
}

/// The value of `key` in a section, whatever its case.
pub(crate) fn value_in<'s>(section: &'s HashMap<String, Option<String>>, key: &str) -> Option<&'s str> {
    let (_, value) = section.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?;
    value.as_deref().filter(|value| !value.is_empty())
}
