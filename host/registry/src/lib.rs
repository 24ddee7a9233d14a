//! Plugins that live elsewhere: in an OCI registry or at an `https://` address.
//!
//! A [`Remote`] fetches them through a content-addressed cache, and pushes them. A [`Lock`] pins each address to a digest.

mod address;
mod error;
mod http;
mod lock;
mod oci;
mod reference;
mod sha256;
mod sign_in;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

pub use address::{is_address, without_credentials};
pub use error::Error;
pub use lock::Lock;
use oci::Repository;
use scorebox_model::digest;
pub use sha256::parse_digest;

/// The part of the user's cache that holds downloaded plugins.
pub const CACHE_FOLDER: &str = "plugins-v1";

/// The way to remote plugins.
pub struct Remote {
    /// The user's private cache folder.
    pub cache_dir: PathBuf,
    /// The largest plugin to accept.
    pub max_bytes: usize,
    /// Use the cache alone.
    pub offline: bool,
}

impl Remote {
    /// The bytes that have the SHA-256 `pinned`, even if `address` has moved on. Without a pin, those that it has now.
    pub async fn fetch(&self, address: &str, pinned: Option<&str>) -> Result<Vec<u8>, Error> {
        let folder = self.cache_dir.join(CACHE_FOLDER);
        let pinned = pinned.map(parse_digest).transpose()?;
        let cached = pinned
            .as_ref()
            .and_then(|pinned| fs_err::read(folder.join(pinned)).ok().filter(|bytes| digest(bytes) == *pinned));
        if let Some((bytes, pinned)) = cached.zip(pinned.as_ref()) {
            // Eviction goes by this time.
            let _ = std::fs::File::open(folder.join(pinned))
                .and_then(|file| file.set_modified(std::time::SystemTime::now()));
            return Ok(bytes);
        }
        if self.offline {
            return Err(Error::Offline);
        }
        let (bytes, expected) = match address.strip_prefix("oci://") {
            Some(reference) => Repository::open(reference, "pull").await?.pull(pinned, self.max_bytes).await?,
            None => (http::Http::new()?.get(address.parse()?, "*/*", self.max_bytes).await?, pinned),
        };
        let actual = digest(&bytes);
        if let Some(expected) = expected.filter(|expected| *expected != actual) {
            return Err(Error::WrongDigest { expected, actual });
        }
        // The cache only saves a download, so a run goes on without it.
        let _ = create_private_folder(&folder).and_then(|()| write_whole(&folder.join(actual), &bytes));
        Ok(bytes)
    }

    /// Publishes a plugin at `oci://…`, with `annotations` on its manifest.
    pub async fn push(
        &self,
        address: &str,
        bytes: Vec<u8>,
        annotations: BTreeMap<String, String>,
    ) -> Result<(), Error> {
        let reference = address.strip_prefix("oci://").ok_or(Error::NotOci)?;
        Repository::open(reference, "pull,push").await?.push(bytes, annotations).await
    }
}

/// A plugin may come from a private registry.
fn create_private_folder(folder: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Replaces `path` in one step, so that no reader sees half of it.
fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().expect("a file is in a folder");
    fs_err::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    draft.write_all(bytes)?;
    Ok(draft.persist(path).map(drop)?)
}
