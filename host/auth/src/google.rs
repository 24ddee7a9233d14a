//! Google Cloud's project and application default credentials.

use std::path::PathBuf;

use reqsign_core::Signer;
use reqsign_google::{RequestSigner, StaticCredentialProvider, VmMetadataCredentialProvider};
use scorebox_model::Variable;
use serde_json::Value;

use crate::cloud::{self, Cloud, CloudSigner};
use crate::{Credential, Error, Lookup};

const PROJECT: [&str; 3] = ["VERTEX_PROJECT", "VERTEXAI_PROJECT", "GOOGLE_CLOUD_PROJECT"];
const ADVICE: &str = "check GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`";
/// The other types name files to read, programs to run and servers to send the result to.
const SELF_CONTAINED_TYPES: [&str; 2] = ["service_account", "authorized_user"];

impl Lookup<'_> {
    /// The project, as unchecked text, and the credential.
    pub fn google(&self) -> Result<(String, Credential), Error> {
        let file = self.google_file()?;
        let in_file = |key: &str| file.as_ref()?[key].as_str();
        let project = self.first(&PROJECT).map(|project| project.value);
        let project = project.or(in_file("project_id")).or(in_file("quota_project_id"));
        let project = project.ok_or_else(|| self.missing(PROJECT[0]))?.to_owned();

        let own = self.environment.all().filter(|variable| !variable.from_file);
        let context = cloud::context(own.map(|own| (own.name.into(), own.value.into())).collect(), self.home());
        let mut signing = RequestSigner::new("aiplatform");
        if let Some(address) = in_file("token_uri") {
            let unusable =
                |_| Error::invalid("the `token_uri` of Google's credentials", "is no address; download them again");
            signing = signing.with_token_uri(address).map_err(unusable)?;
        }
        let signer = match &file {
            Some(file) => Signer::new(context, StaticCredentialProvider::new(file.to_string()), signing),
            None => Signer::new(context, VmMetadataCredentialProvider::new(), signing),
        };
        Ok((project, Credential::cloud(CloudSigner::new(Cloud::Google(signer), ADVICE))))
    }

    /// The credentials that a variable holds or names, else gcloud's. Without either, the machine's own are used.
    fn google_file(&self) -> Result<Option<Value>, Error> {
        let Some(variable) = self.first(&["VERTEX_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"]) else {
            self.entrust_own("your Google sign-in")?;
            let path = self.gcloud_folder().map(|folder| folder.join("application_default_credentials.json"));
            return path
                .filter(|path| path.exists())
                .map(|path| read(&path.to_string_lossy(), "gcloud's sign-in"))
                .transpose();
        };
        let is_inline = variable.value.trim_start().starts_with('{');
        // A path in `.env` may lead to the user's own credentials.
        self.entrust(Variable { from_file: variable.from_file && is_inline, ..variable })?;
        let file = if is_inline { parse(variable.value, variable.name)? } else { read(variable.value, variable.name)? };
        if variable.from_file && !SELF_CONTAINED_TYPES.iter().any(|kind| file["type"] == *kind) {
            let problem =
                "in .env may only give a service account's key or a user's sign-in; set it in the environment";
            return Err(Error::invalid(variable.name, problem));
        }
        Ok(Some(file))
    }

    fn gcloud_folder(&self) -> Option<PathBuf> {
        match self.own("CLOUDSDK_CONFIG") {
            Some(folder) => Some(folder.into()),
            None if cfg!(windows) => Some(PathBuf::from(self.own("APPDATA")?).join("gcloud")),
            None => Some(self.home()?.join(".config/gcloud")),
        }
    }
}

/// An error does not repeat `path`, which may be a mangled key.
fn read(path: &str, setting: &str) -> Result<Value, Error> {
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::invalid(setting, format!("names a file that cannot be read: {cause}")))?;
    parse(text.trim_start_matches('\u{feff}'), setting)
}

fn parse(text: &str, setting: &str) -> Result<Value, Error> {
    let file = serde_json::from_str::<Value>(text).ok().filter(|file| file["type"].is_string());
    file.ok_or_else(|| Error::invalid(setting, "does not give Google's JSON credentials; download them again"))
}
