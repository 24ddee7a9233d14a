//! A grant as the command line and Python take it.

use std::str::FromStr;

use scorebox_model::{Grant, spelled};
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
                env: Vec::from_iter(value("env")),
                confined: capability == "confined",
            };
            (grant != Grant::default()).then(|| Self { target: text[..colon].to_owned(), grant })
        };
        text.match_indices(':').find_map(parse_at).ok_or_else(|| {
            format!("`{text}` is not a grant; write NAME:llm, NAME:http=https://HOST, NAME:read=FOLDER, NAME:env=VARIABLE or NAME:confined")
        })
    }
}

/// What to paste into a command or a call to grant `capabilities`, each a kind and its value.
pub fn grant_option(target: &str, capabilities: &[(&str, Option<&str>)]) -> String {
    let mut flags = Vec::new();
    let mut grants = Vec::new();
    for &(kind, value) in capabilities {
        let grant = |quote: fn(&str) -> String| match value {
            Some(value) => format!("{}:{kind}={}", quote(target), quote(value)),
            None => format!("{}:{kind}", quote(target)),
        };
        flags.push(grant(shell_word));
        grants.push(grant(str::to_owned));
    }
    let flags = flags.join(" --allow ");
    spelled!("--allow {flags}", "allow={grants:?}")
}

/// `text` such that pasting it into a shell leaves it one word of text.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
