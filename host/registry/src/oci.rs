//! Plugins as Wasm OCI artifacts.
//!
//! `oci-wasm` gives the layout and `oci-client` signs in. The transfers are ours, as that client reads a manifest of
//! any size and sends credentials to whichever host an upload is directed to.

use std::collections::BTreeMap;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::OciImageManifest;
use oci_client::secrets::RegistryAuth;
use oci_client::{Reference, RegistryOperation};
use oci_wasm::{ToConfig, WASM_LAYER_MEDIA_TYPE, WASM_MANIFEST_MEDIA_TYPE, WasmConfig};
use reqwest::Method;
use scorebox_model::text::excerpt;
use scorebox_model::{Secret, digest};
use url::Url;

use crate::http::{CONNECT_TIMEOUT, Credential, Http, READ_TIMEOUT, is_loopback};
use crate::{Error, parse_digest};

const MAX_MANIFEST_BYTES: usize = 4 << 20;
const BLOB_TYPE: &str = "application/octet-stream";
/// The user name under which Azure's registry takes an identity token as a password.
const IDENTITY_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub struct Repository {
    reference: Reference,
    /// `…/v2/NAME/`
    base: Url,
    http: Http,
}

impl Repository {
    pub async fn open(reference: &str, operation: RegistryOperation) -> Result<Self, Error> {
        let reference: Reference =
            reference.parse().map_err(|cause: oci_client::ParseError| Error::Reference(cause.to_string()))?;
        let registry = reference.resolve_registry();
        let mut base: Url = format!("https://{registry}/v2/{}/", reference.repository()).parse()?;
        let mut protocol = ClientProtocol::Https;
        // As for Docker, a registry on this machine needs no certificate.
        if is_loopback(&base) {
            (base, protocol) = (base.as_str().replacen("https", "http", 1).parse()?, ClientProtocol::Http);
        }
        let refused = |cause: String| Error::SignIn { registry: registry.to_owned(), cause: excerpt(&cause, 300) };
        let auth = stored_credential(registry).map_err(refused)?;
        let config = ClientConfig {
            protocol,
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            ..ClientConfig::default()
        };
        let token = oci_client::Client::new(config)
            .auth(&reference, &auth, operation)
            .await
            .map_err(|cause| refused(cause.to_string()))?;
        let credential = match (token, auth) {
            (Some(token), _) => Some(Credential::Token(Secret::new(&token))),
            (None, RegistryAuth::Basic(user, password)) => {
                Some(Credential::Password { user, password: Secret::new(&password) })
            }
            (None, _) => None,
        };
        Ok(Self { http: Http::new(credential.map(|credential| (base.origin(), credential)))?, reference, base })
    }

    /// The `pinned` blob, else the one that the reference names, with the digest that it should have.
    pub async fn pull(&self, pinned: Option<String>, max_bytes: usize) -> Result<(Vec<u8>, Option<String>), Error> {
        let wanted = match pinned {
            Some(pinned) => pinned,
            None => self.layer_digest(max_bytes).await?,
        };
        Ok((self.http.get(self.base.join(&format!("blobs/sha256:{wanted}"))?, "*/*", max_bytes).await?, Some(wanted)))
    }

    async fn layer_digest(&self, max_bytes: usize) -> Result<String, Error> {
        let bytes = self.http.get(self.manifest_url()?, WASM_MANIFEST_MEDIA_TYPE, MAX_MANIFEST_BYTES).await?;
        if let Some(expected) =
            self.reference.digest().map(parse_digest).transpose()?.filter(|expected| *expected != digest(&bytes))
        {
            return Err(Error::WrongDigest { expected, actual: digest(&bytes) });
        }
        let manifest: OciImageManifest =
            serde_json::from_slice(&bytes).map_err(|cause| Error::NotAnArtifact(cause.to_string()))?;
        match &manifest.layers[..] {
            [layer] if layer.size > max_bytes as i64 => Err(Error::TooLarge(max_bytes)),
            [layer] if layer.media_type == WASM_LAYER_MEDIA_TYPE => parse_digest(&layer.digest),
            _ => Err(Error::NotAnArtifact(format!(
                "it does not have exactly one layer, of type {WASM_LAYER_MEDIA_TYPE}"
            ))),
        }
    }

    pub async fn push(&self, bytes: Vec<u8>, annotations: BTreeMap<String, String>) -> Result<(), Error> {
        let described =
            WasmConfig::from_raw_component(bytes, None).and_then(|(config, layer)| Ok((config.to_config()?, layer)));
        let (config, layer) = described.map_err(|cause| Error::NotAnArtifact(format!("{cause:#}")))?;
        let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, Some(annotations));
        manifest.media_type = Some(WASM_MANIFEST_MEDIA_TYPE.to_owned());
        for blob in [layer.data, config.data] {
            let started =
                self.http.upload(Method::POST, &self.base.join("blobs/uploads/")?, BLOB_TYPE, Vec::new()).await?;
            let mut place =
                started.ok_or_else(|| Error::Reference("the registry named no place for the upload".into()))?;
            place.query_pairs_mut().append_pair("digest", &format!("sha256:{}", digest(&blob)));
            self.http.upload(Method::PUT, &place, BLOB_TYPE, blob.into()).await?;
        }
        let manifest = serde_json::to_vec(&manifest).expect("a manifest has a JSON form");
        self.http.upload(Method::PUT, &self.manifest_url()?, WASM_MANIFEST_MEDIA_TYPE, manifest).await.map(drop)
    }

    fn manifest_url(&self) -> Result<Url, Error> {
        let name = self.reference.digest().or(self.reference.tag()).unwrap_or("latest");
        Ok(self.base.join(&format!("manifests/{name}"))?)
    }
}

/// What `docker login` stored for `registry`.
fn stored_credential(registry: &str) -> Result<RegistryAuth, String> {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured};
    let server = if registry == "index.docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => Ok(RegistryAuth::Basic(IDENTITY_TOKEN_USER.into(), token)),
        // A helper also fails when it merely has nothing for this registry.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(cause) => Err(format!("Docker's credential store: {cause}")),
    }
}
