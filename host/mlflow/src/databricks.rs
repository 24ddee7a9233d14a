//! Where Databricks differs: it keeps a trace's spans and attachments as files in the workspace's cloud storage.

use reqwest::Method;
use serde::Deserialize;

use crate::Client;
use crate::client::{ApiRequest, segment};
use crate::error::{Error, Result};

/// The tag of an experiment whose traces are rows of a table.
pub(crate) const TABLE_TAG: &str = "mlflow.experiment.databricksTraceDestinationPath";

#[derive(Deserialize)]
struct PermitReply {
    credential_info: Permit,
}

/// Leave to read or write one file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Permit {
    signed_uri: String,
    r#type: String,
    headers: Vec<Header>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

impl Permit {
    /// `query` is added to the signed one.
    fn request(&self, method: Method, query: &str, body: Option<Vec<u8>>) -> ApiRequest {
        let request = ApiRequest::to_storage(method, format!("{}{query}", self.signed_uri), body);
        self.headers.iter().fold(request, |request, header| request.with_header(&header.name, &header.value))
    }
}

impl Client {
    /// The spans of the trace `id`, or its file at `path`.
    pub(crate) fn download_from_storage(&self, id: &str, path: Option<&str>) -> Result<Vec<u8>> {
        self.bytes(&self.permit(id, "download", path)?.request(Method::GET, "", None))
    }

    /// Stores the `spans` of the trace `id`, in place of any that it has.
    pub(crate) fn upload_to_storage(&self, id: &str, spans: Vec<u8>) -> Result<()> {
        let permit = self.permit(id, "upload", None)?;
        let requests = match permit.r#type.as_str() {
            "AZURE_SAS_URI" => {
                vec![permit.request(Method::PUT, "", Some(spans)).with_header("x-ms-blob-type", "BlockBlob")]
            }
            "AZURE_ADLS_GEN2_SAS_URI" => vec![
                permit.request(Method::PUT, "&resource=file", Some(Vec::new())),
                permit.request(Method::PATCH, "&action=append&position=0&flush=true", Some(spans)),
            ],
            _ => vec![permit.request(Method::PUT, "", Some(spans))],
        };
        requests.iter().try_for_each(|request| self.bytes(request).map(drop))
    }

    fn permit(&self, id: &str, purpose: &str, path: Option<&str>) -> Result<Permit> {
        let mut request = ApiRequest::get(&format!("2.0/traces/{}/credentials-for-data-{purpose}", segment(id)));
        if let Some(path) = path {
            request = request.with("path", path);
        }
        Ok(self.call::<PermitReply>(&request)?.credential_info)
    }

    pub(crate) fn require_datasets(&self) -> Result<()> {
        self.refuse_on_databricks("evaluation datasets", "save the dataset as a file, as with `to_df().to_parquet(…)`")
    }

    pub(crate) fn require_prompts(&self) -> Result<()> {
        self.refuse_on_databricks("prompts", "put the template into a file, and give that as `prompt`")
    }

    /// Refuses `what` Databricks keeps in Unity Catalog, whose calls are not those of MLflow's server.
    pub(crate) fn refuse_on_databricks(&self, what: &str, fix: &str) -> Result<()> {
        if self.settings().is_databricks {
            return Err(Error::Usage(format!(
                "Databricks keeps {what} in Unity Catalog, which scorebox cannot reach; {fix}"
            )));
        }
        Ok(())
    }
}
