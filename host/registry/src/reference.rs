//! `REGISTRY/NAME:TAG@DIGEST`, as Docker reads it.

use url::Url;

use crate::http::is_loopback;
use crate::{Error, parse_digest};

pub const DOCKER_HUB: &str = "index.docker.io";

#[derive(Debug, PartialEq)]
pub struct Reference {
    /// A host, perhaps with a port.
    pub registry: String,
    pub name: String,
    pub tag: String,
    pub digest: Option<String>,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (text, digest) = text.split_once('@').map_or((text, None), |(text, digest)| (text, Some(digest)));
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, rest) = text.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("docker.io", text));
        let (name, tag) = rest.split_once(':').unwrap_or((rest, "latest"));

        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        };
        if !name.split('/').all(is_word) || name.contains(|letter: char| letter.is_ascii_uppercase()) {
            return Err(Error::Reference("a name has only small letters, digits and `._-/`".to_owned()));
        }
        if !is_word(tag) {
            return Err(Error::Reference("a tag has only letters, digits and `._-`".to_owned()));
        }
        if !registry.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-:[]".contains(letter)) {
            return Err(Error::Reference("a registry is a host and perhaps a port".to_owned()));
        }
        let registry = if registry == "docker.io" { DOCKER_HUB } else { registry };
        let library = if registry == DOCKER_HUB && !name.contains('/') { "library/" } else { "" };
        Ok(Self {
            registry: registry.to_owned(),
            name: format!("{library}{name}"),
            tag: tag.to_owned(),
            digest: digest.map(parse_digest).transpose()?,
        })
    }

    /// `…/v2/`. As for Docker, a registry on this machine needs no certificate.
    pub fn api(&self) -> Result<Url, Error> {
        let secure: Url = format!("https://{}/v2/", self.registry).parse()?;
        Ok(if is_loopback(&secure) { format!("http://{}/v2/", self.registry).parse()? } else { secure })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_docker_reads_it() {
        let parts = |text| Reference::parse(text).map(|read| format!("{} {} {}", read.registry, read.name, read.tag));
        assert_eq!(parts("ghcr.io/acme/a.b:1.0").unwrap(), "ghcr.io acme/a.b 1.0");
        assert_eq!(parts("localhost:5000/a").unwrap(), "localhost:5000 a latest");
        assert_eq!(parts("acme/a").unwrap(), "index.docker.io acme/a latest");
        assert_eq!(parts("docker.io/a:_v").unwrap(), "index.docker.io library/a _v");
        for bad in ["", "h.io/", "h.io/A", "h.io/a/../b", "h.io/a:1?x", "h.io/a@sha256:12", "u:p@h.io/a", "h.io#/a"] {
            assert!(parts(bad).is_err(), "{bad}");
        }
    }
}
