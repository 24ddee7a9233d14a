//! Where one model is served, and how its address is put together.

use reqwest::header::HeaderMap;
use scorebox_auth::{Credential, Lookup};
use scorebox_model::Variable;
use url::Url;

use crate::wire::{DecisionWire, EmbeddingWire, Wire};
use crate::{SetupError, address};

pub(super) const CHAT_PATH: &str = "/chat/completions";

pub(crate) struct ModelRoute<'a> {
    /// Nothing, for a model that only decides.
    pub wire: Option<Wire>,
    pub url: Url,
    pub decisions: Option<(DecisionWire, Url)>,
    pub embeddings: Option<(EmbeddingWire, Url)>,
    /// Those that its provider asks for.
    pub headers: HeaderMap,
    pub credential: Credential,
    /// The variable that chose the address, if one did.
    pub chosen_by: Option<Variable<'a>>,
}

impl ModelRoute<'_> {
    pub(super) fn new(wire: Wire, url: Url, credential: Credential) -> Self {
        let headers = HeaderMap::new();
        Self { wire: Some(wire), url, decisions: None, embeddings: None, headers, credential, chosen_by: None }
    }

    /// A server with OpenAI's chat at `url`, and its embeddings beside that.
    pub(super) fn compatible(url: Url, credential: Credential) -> Self {
        let embeddings = Some((EmbeddingWire::OpenAi, beside_chat(&url, "/embeddings")));
        Self { embeddings, ..Self::new(Wire::COMPATIBLE, url, credential) }
    }
}

/// The search for one model's route.
pub(super) struct Search<'a> {
    /// The model as its provider calls it.
    pub name: &'a str,
    /// The step's own address.
    pub base_url: Option<Url>,
    pub lookup: Lookup<'a>,
}

impl Search<'_> {
    /// The step's `base_url`, else the first of `variables`, else `default`.
    pub fn base(&mut self, variables: &[&str], default: Option<&str>) -> Result<Url, SetupError> {
        if let Some(base_url) = &self.base_url {
            return Ok(base_url.clone());
        }
        self.lookup.chosen_by = self.lookup.first(variables);
        let Some(Variable { name, value, .. }) = self.lookup.chosen_by else {
            return address::parse(default.ok_or_else(|| self.lookup.missing(variables[0]))?, "the default address");
        };
        // Ollama takes a bare host.
        let address = match name {
            "OLLAMA_HOST" if !value.contains(':') => format!("http://{value}:11434"),
            "OLLAMA_HOST" if !value.contains("://") => format!("http://{value}"),
            _ => value.to_owned(),
        };
        address::parse(&address, name)
    }

    pub fn bearer(&self, variable: &str) -> Result<Credential, SetupError> {
        Ok(self.lookup.bearer(self.lookup.require(&[variable])?)?)
    }

    /// The `headers` whose variables are set.
    pub fn headers(&self, headers: &[(&'static str, &str)]) -> Result<HeaderMap, SetupError> {
        let mut found = HeaderMap::new();
        for (header, variable) in headers {
            if let Some(value) = self.lookup.environment.value(variable) {
                found.insert(*header, scorebox_auth::sensitive(variable, value.trim())?);
            }
        }
        Ok(found)
    }
}

/// `base` with as much of `path` added as it lacks: users give a host, an API root or the whole address.
pub(super) fn ending_in(mut base: Url, path: &str) -> Url {
    let given = base.path().trim_end_matches('/');
    let cuts = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    let overlap = cuts.rev().find(|&at| given.ends_with(&path[..at])).unwrap_or(0);
    base.set_path(&format!("{given}{}", &path[overlap..]));
    base
}

/// `url` with `ending` in the place of `own_ending`.
pub(super) fn beside(url: &Url, own_ending: &str, ending: &str) -> Url {
    let mut beside = url.clone();
    beside.set_path(&format!("{}{ending}", url.path().strip_suffix(own_ending).unwrap_or_default()));
    beside
}

pub(super) fn beside_chat(chat: &Url, ending: &str) -> Url {
    beside(chat, CHAT_PATH, ending)
}

/// `name` as one segment of a path.
pub(super) fn segment(name: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(name, RESERVED).to_string()
}
