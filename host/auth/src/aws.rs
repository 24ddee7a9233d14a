//! Amazon Bedrock's region and credentials, found as AWS's SDKs find them.

use futures::FutureExt;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, DefaultCredentialProvider, PayloadChecksumMode, PercentEncodingMode, RequestSigner,
    SharedConfig,
};
use reqsign_core::{Context, Signer};

use crate::cloud::{self, Cloud, CloudSigner};
use crate::{Credential, Error, Lookup};

const KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";
/// All that `.env` may set. Other variables name servers that get credentials, or files that name programs.
const FROM_FILE: [&str; 4] = [KEYS[0], KEYS[1], SESSION_TOKEN, "AWS_PROFILE"];
const ADVICE: &str = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or AWS_BEARER_TOKEN_BEDROCK";

impl Lookup<'_> {
    /// The region of the variables, else of the profile. It is unchecked text.
    pub fn aws_region(&self) -> Result<String, Error> {
        if let Some(region) = self.first(&["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME"]) {
            return Ok(region.value.to_owned());
        }
        let context = self.aws_context();
        let region = SharedConfig::new().resolve_region(&context).now_or_never().expect("it reads only files");
        let region = region.map_err(|cause| Error::invalid("AWS's profile", format!("cannot be read: {cause}")))?;
        region.ok_or_else(|| self.missing("AWS_REGION"))
    }

    /// A Bedrock API key, else a signature by whatever AWS's default chain finds.
    pub fn bedrock(&self, region: &str) -> Result<Credential, Error> {
        if let Some(key) = self.first(&["AWS_BEARER_TOKEN_BEDROCK"]) {
            return self.bearer(key);
        }
        for name in KEYS {
            match self.first(&[name]) {
                Some(key) => self.entrust(key)?,
                None => self.entrust_own("your AWS sign-in")?,
            }
        }
        if let Some(token) = self.first(&[SESSION_TOKEN]) {
            self.entrust(token)?;
        }
        let context = self.aws_context();
        let signing = |service| {
            RequestSigner::new(service, region)
                .with_percent_encoding_mode(PercentEncodingMode::Double)
                .with_payload_checksum_mode(PayloadChecksumMode::NoHeader)
        };
        let chain = DefaultCredentialProvider::new();
        // As in MLflow, a role without a web identity is assumed with the other credentials.
        let signer = match (self.own("AWS_ROLE_ARN"), self.own("AWS_WEB_IDENTITY_TOKEN_FILE")) {
            (Some(role), None) => {
                let sts = Signer::new(context.clone(), chain, RequestSigner::new("sts", region));
                let role = AssumeRoleCredentialProvider::new(role.to_owned(), sts)
                    .with_region(region.to_owned())
                    .with_regional_sts_endpoint();
                Signer::new(context, role, signing("bedrock"))
            }
            _ => Signer::new(context, chain, signing("bedrock")),
        };
        Ok(Credential::cloud(CloudSigner::new(Cloud::Aws(signer), ADVICE)))
    }

    fn aws_context(&self) -> Context {
        let variables =
            self.environment.all().filter(|variable| !variable.from_file || FROM_FILE.contains(&variable.name));
        let variables = variables.map(|variable| (variable.name.to_owned(), variable.value.to_owned()));
        cloud::context(variables.collect(), self.home())
    }
}
