use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::address::lock_key;
use crate::{Error, write_whole};

const VERSION: u32 = 1;
const HEADER: &str = "# The digest of each remote plugin. Commit this file; `scorebox update` moves the pins.\n";

/// The `scorebox.lock` of a folder.
pub struct Lock {
    /// The file, which need not exist yet.
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    plugins: BTreeMap<String, String>,
}

impl Lock {
    /// The lock file in `folder`.
    pub fn in_folder(folder: &Path) -> Self {
        Self { path: Path::new(".").join(folder).join("scorebox.lock") }
    }

    /// The digest that `address` is pinned to.
    pub fn pinned(&self, address: &str) -> Result<Option<String>, Error> {
        let mut pins = self.pins()?;
        if let Some(digest) = pins.remove(address) {
            return Ok(Some(digest));
        }
        let key = lock_key(address);
        Ok(pins.into_iter().find(|(listed, _)| lock_key(listed) == key).map(|(_, digest)| digest))
    }

    /// The digest of each address, as the file lists it. A signed one is listed without its query.
    pub fn pins(&self) -> Result<BTreeMap<String, String>, Error> {
        let text = match fs_err::read_to_string(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
            text => text?,
        };
        let unreadable = |cause: &str| Error::Lock { path: self.path.clone(), cause: cause.trim_end().to_owned() };
        match toml::from_str::<Contents>(&text).map_err(|cause| unreadable(cause.message()))? {
            Contents { version: VERSION, plugins } => Ok(plugins),
            _ => Err(unreadable("a newer scorebox wrote it")),
        }
    }

    /// Pins `address` to the SHA-256 `digest`.
    pub fn pin(&self, address: &str, digest: &str) -> Result<(), Error> {
        // Two runs may pin at once. The file itself is replaced, so its folder is what they lock, where folders can be.
        let folder = self.path.parent().and_then(|folder| std::fs::File::open(folder).ok());
        let _ = folder.as_ref().map(std::fs::File::lock);
        // A file from an earlier release may list a whole signed address.
        let mut plugins: BTreeMap<_, _> =
            self.pins()?.into_iter().map(|(listed, pin)| (lock_key(&listed), pin)).collect();
        plugins.insert(lock_key(address), format!("sha256:{digest}"));
        let text = toml::to_string(&Contents { version: VERSION, plugins }).expect("pins have a TOML form");
        Ok(write_whole(&self.path, format!("{HEADER}{text}").as_bytes())?)
    }
}
