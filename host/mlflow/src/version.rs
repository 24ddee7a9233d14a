//! Whether a server is new enough to take our traces.

use serde_json::json;

use crate::Client;
use crate::client::ApiRequest;
use crate::error::{Error, Result};

/// The first to take spans as JSON.
const OLDEST: (u32, u32) = (3, 12);
/// The first to take them below `--static-prefix`.
const OLDEST_WITH_PREFIX: (u32, u32) = (3, 16);

impl Client {
    /// Refuses a server that is too old. One that does not tell its version, as some hosted ones, is tried.
    pub(crate) fn check_version(&self) -> Result<()> {
        if self.settings().is_databricks {
            return Ok(());
        }
        let reply = match self.bytes(&ApiRequest::get("/version")) {
            Err(Error::Refused { .. }) => return Ok(()),
            reply => reply?,
        };
        let text = String::from_utf8_lossy(&reply);
        let mut numbers = text.trim().split('.').map_while(|number| number.parse::<u32>().ok());
        let Some(version) = numbers.next().zip(numbers.next()) else { return Ok(()) };
        let (needed, when) = if version < OLDEST {
            (OLDEST, "")
        } else if version < OLDEST_WITH_PREFIX && self.lacks_span_route() {
            (OLDEST_WITH_PREFIX, " behind --static-prefix")
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!(
            "MLflow at {} is version {}.{}, but uploads need {}.{} or later{when}; upgrade it",
            self.settings().server,
            version.0,
            version.1,
            needed.0,
            needed.1
        )))
    }

    /// The address alone does not tell a static prefix from a proxy's, so it is sent no spans, to see.
    fn lacks_span_route(&self) -> bool {
        let nothing = ApiRequest::post("/v1/traces", &json!({ "resourceSpans": [] })).in_experiment("0");
        matches!(self.send(&nothing), Err(Error::Refused { status: 404 | 405, .. }))
    }
}
