//! What an MLflow server is sent, for tracking and for its gateway alike.

use percent_encoding::percent_decode_str;
use scorebox_model::Variable;
use url::Url;

use crate::lookup::{Sections, read_ini, value_in};
use crate::{Credential, Error, Lookup};

const USERNAME: &str = "MLFLOW_TRACKING_USERNAME";
const PASSWORD: &str = "MLFLOW_TRACKING_PASSWORD";
const TOKEN: &str = "MLFLOW_TRACKING_TOKEN";
const FILE: &str = "~/.mlflow/credentials";

impl Lookup<'_> {
    /// A user name and password from the variables, else a token, else those in `url`, else those in
    /// `~/.mlflow/credentials`. It takes them out of `url`.
    pub fn mlflow(&self, url: &mut Url) -> Result<Credential, Error> {
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let in_address = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        // Only an address without a host refuses these, and that has neither.
        _ = url.set_username("");
        _ = url.set_password(None);
        for variable in [USERNAME, PASSWORD, TOKEN].iter().filter_map(|name| self.environment.get(name)) {
            self.entrust(variable)?;
        }

        let (user, password) = (self.environment.value(USERNAME), self.environment.value(PASSWORD));
        if let (Some(user), Some(password)) = (user, password) {
            return Credential::basic(&format!("{USERNAME} and {PASSWORD}"), user, password);
        }
        if let Some(token) = self.environment.get(TOKEN) {
            return self.bearer(token);
        }
        if !in_address.0.is_empty() || !in_address.1.is_empty() {
            return Credential::basic("the user name and password in the address", &in_address.0, &in_address.1);
        }
        let file = self.mlflow_file()?;
        let stored = |key| value_in(file.get("mlflow")?, key);
        match (user.or(stored(USERNAME)), password.or(stored(PASSWORD))) {
            (Some(user), Some(password)) => Credential::basic(FILE, user, password),
            _ if user.is_none() && password.is_none() => Ok(Credential::NONE),
            _ => Err(Error::invalid(format!("{USERNAME} and {PASSWORD}"), "go together; set both, or neither")),
        }
    }

    /// The file is the user's own, so a server that `.env` chose gets nothing of it.
    fn mlflow_file(&self) -> Result<Sections, Error> {
        match self.home() {
            Some(home) if !matches!(self.chosen_by, Some(Variable { from_file: true, .. })) => {
                read_ini(&home.join(".mlflow/credentials"))
            }
            _ => Ok(Sections::new()),
        }
    }
}
