//! The images that MLflow takes out of a trace's spans, put back so that judges can see them.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::Client;
use crate::client::ApiRequest;
use crate::error::{Error, Result};
use crate::traces::TRACE_ARTIFACT;

const SCHEME: &str = "mlflow-attachment://";
/// MLflow's judges take no larger one either.
const MAX_IMAGE_BYTES: u64 = 10 << 20;

impl Client {
    /// The JSON `spans` of the trace `id`, with a `data:` URL for each image that the server has.
    pub(crate) fn with_images(&self, id: &str, spans: &str) -> Result<String> {
        let mut pieces = spans.split(SCHEME);
        let mut whole = pieces.next().unwrap_or_default().to_owned();
        let mut fetched = HashMap::new();
        for piece in pieces {
            let end = piece.find(|letter: char| letter.is_whitespace() || "\"'\\)".contains(letter));
            let (reference, rest) = piece.split_at(end.unwrap_or(piece.len()));
            if !fetched.contains_key(reference) {
                fetched.insert(reference, self.image(id, reference)?);
            }
            match &fetched[reference] {
                Some(url) => whole.push_str(url),
                None => whole.extend([SCHEME, reference]),
            }
            whole.push_str(rest);
        }
        Ok(whole)
    }

    fn image(&self, id: &str, reference: &str) -> Result<Option<String>> {
        let Ok(url) = Url::parse(&format!("{SCHEME}{reference}")) else { return Ok(None) };
        let stated: HashMap<_, _> = url.query_pairs().collect();
        let format = stated.get("content_type").and_then(|kind| kind.strip_prefix("image/"));
        let is_small =
            stated.get("size").and_then(|size| size.parse::<u64>().ok()).is_none_or(|size| size <= MAX_IMAGE_BYTES);
        let (Some(format @ ("png" | "jpeg" | "jpg" | "gif" | "webp")), Some(name), true) =
            (format, url.host_str(), is_small)
        else {
            return Ok(None);
        };
        let bytes = if self.settings().is_databricks {
            self.download_from_storage(id, Some(&format!("attachments/{name}")))
        } else {
            self.bytes(&ApiRequest::get(TRACE_ARTIFACT).with("request_id", id).with("path", name))
        };
        match bytes {
            // The text may only speak of an attachment.
            Err(Error::Refused { status: 400 | 404, .. }) => Ok(None),
            bytes => Ok(Some(format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes?)))),
        }
    }
}
