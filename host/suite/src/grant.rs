//! A grant as the command line and Python take it.

use std::str::FromStr;

use scorebox_model::Grant;
use serde::Deserialize;

/// One `--allow SCORER_OR_FILE:CAPABILITY`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct GrantFlag {
    /// A scorer's name, or a plugin as it was named.
    pub target: String,
    /// One capability.
    pub grant: Grant,
}

impl TryFrom<String> for GrantFlag {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for GrantFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Both sides may hold colons: `oci://host/team:1:http=https://api.example.com`.
        let parse_at = |(colon, _): (usize, &str)| {
            let capability = &text[colon + 1..];
            let value = |kind: &str| Some(capability.strip_prefix(kind)?.strip_prefix(['=', ':'])?.to_owned());
            let grant = Grant {
                llm: capability == "llm",
                http: Vec::from_iter(value("http")),
                read: Vec::from_iter(value("read")),
            };
            (grant != Grant::default()).then(|| Self { target: text[..colon].to_owned(), grant })
        };
        text.match_indices(':').find_map(parse_at).ok_or_else(|| {
            format!("`{text}` is not a grant; write NAME:llm, NAME:http=https://HOST or NAME:read=FOLDER")
        })
    }
}
