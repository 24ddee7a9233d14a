//! Plugins as Wasm OCI artifacts, in the layout that the CNCF's Wasm working group gives.

use std::collections::BTreeMap;

use reqwest::{Method, StatusCode};
use scorebox_model::digest;
use serde::Deserialize;
use serde_json::json;
use url::Url;
use wasmparser::{Parser, Payload};

use crate::http::Http;
use crate::reference::Reference;
use crate::sign_in::sign_in;
use crate::{Error, parse_digest};

const MAX_MANIFEST_BYTES: usize = 4 << 20;
const BLOB_TYPE: &str = "application/octet-stream";
const LAYER_TYPE: &str = "application/wasm";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// A registry answers 404 for what we do not accept, so a container image is accepted, and then refused by name.
const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

pub struct Repository {
    reference: Reference,
    /// `…/v2/NAME/`
    base: Url,
    http: Http,
}

/// A manifest, or an index of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    layers: Vec<Descriptor>,
    manifests: Vec<Descriptor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
    platform: serde_json::Value,
}

impl Repository {
    /// `actions` is `pull` or `pull,push`.
    pub async fn open(reference: &str, actions: &str) -> Result<Self, Error> {
        let reference = Reference::parse(reference)?;
        let base = reference.api()?.join(&format!("{}/", reference.name))?;
        Ok(Self { http: sign_in(&reference, actions).await?, reference, base })
    }

    /// The `pinned` blob, else the one that the reference names, with the digest that it should have.
    pub async fn pull(&self, pinned: Option<String>, max_bytes: usize) -> Result<(Vec<u8>, Option<String>), Error> {
        let wanted = match pinned {
            Some(pinned) => pinned,
            None => match (self.layer_digest(max_bytes).await, &self.reference.digest) {
                // The digest may be the plugin's own, which is the one that scorebox shows everywhere.
                (
                    Err(Error::Status { status: StatusCode::NOT_FOUND | StatusCode::INTERNAL_SERVER_ERROR, .. }),
                    Some(own),
                ) => own.clone(),
                (found, _) => found?,
            },
        };
        Ok((self.http.get(self.base.join(&format!("blobs/sha256:{wanted}"))?, "*/*", max_bytes).await?, Some(wanted)))
    }

    async fn layer_digest(&self, max_bytes: usize) -> Result<String, Error> {
        let mut manifest = self.manifest(self.reference.digest.as_deref()).await?;
        if !manifest.manifests.is_empty() {
            let is_wasm = |one: &&Descriptor| one.platform.is_null() || one.platform["architecture"] == "wasm";
            let [chosen] = Vec::from_iter(manifest.manifests.iter().filter(is_wasm))[..] else {
                return Err(Error::NotAnArtifact("it is an index without exactly one manifest for `wasm`".to_owned()));
            };
            manifest = self.manifest(Some(&parse_digest(&chosen.digest)?)).await?;
        }
        match &manifest.layers[..] {
            [layer] if layer.size > max_bytes as u64 => Err(Error::TooLarge(max_bytes)),
            [layer] if layer.media_type == LAYER_TYPE => parse_digest(&layer.digest),
            _ => Err(Error::NotAnArtifact(format!("it does not have exactly one layer, of type {LAYER_TYPE}"))),
        }
    }

    /// The one with the digest `expected`, else that of the tag.
    async fn manifest(&self, expected: Option<&str>) -> Result<Manifest, Error> {
        let bytes = self.http.get(self.manifest_url(expected)?, ACCEPTED, MAX_MANIFEST_BYTES).await?;
        if let Some(expected) = expected.filter(|expected| *expected != digest(&bytes)) {
            return Err(Error::WrongDigest { expected: expected.to_owned(), actual: digest(&bytes) });
        }
        serde_json::from_slice(&bytes).map_err(|cause| Error::NotAnArtifact(cause.to_string()))
    }

    pub async fn push(&self, plugin: Vec<u8>, annotations: BTreeMap<String, String>) -> Result<(), Error> {
        let config = config_of(&plugin)?;
        let describe = |media_type: &str, blob: &[u8]| json!({ "mediaType": media_type, "digest": format!("sha256:{}", digest(blob)), "size": blob.len() });
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": describe(CONFIG_TYPE, &config),
            "layers": [describe(LAYER_TYPE, &plugin)],
            "annotations": annotations,
        });
        for blob in [plugin, config] {
            let started =
                self.http.upload(Method::POST, self.base.join("blobs/uploads/")?, BLOB_TYPE, Vec::new()).await?;
            let mut place = started.ok_or(Error::NoPlaceForUpload)?;
            place.query_pairs_mut().append_pair("digest", &format!("sha256:{}", digest(&blob)));
            self.http.upload(Method::PUT, place, BLOB_TYPE, blob).await?;
        }
        let place = self.manifest_url(self.reference.digest.as_deref())?;
        self.http.upload(Method::PUT, place, MANIFEST_TYPE, manifest.to_string().into()).await.map(drop)
    }

    fn manifest_url(&self, digest: Option<&str>) -> Result<Url, Error> {
        let name = digest.map_or_else(|| self.reference.tag.clone(), |digest| format!("sha256:{digest}"));
        Ok(self.base.join(&format!("manifests/{name}"))?)
    }
}

/// It has a fixed date, so that pushing the same plugin again changes nothing.
fn config_of(plugin: &[u8]) -> Result<Vec<u8>, Error> {
    let (mut imports, mut exports) = (Vec::new(), Vec::new());
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(plugin) {
        match payload.map_err(|cause| Error::NotAnArtifact(cause.to_string()))? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|import| import.name.name));
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|export| export.name.name));
            }
            _ => {}
        }
    }
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [format!("sha256:{}", digest(plugin))],
        "component": { "imports": imports, "exports": exports },
    });
    Ok(config.to_string().into())
}
