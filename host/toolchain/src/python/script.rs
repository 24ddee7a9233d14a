//! A Python plugin's payload, read back. It may be a stranger's.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::archive::{Archive, SETTINGS, files_in};
use crate::{Error, wasm};

pub(super) const ROOT: &str = "/plugin";

/// What the runtime and the host must know about a payload. Paths are relative to its root.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub(super) entry: String,
    /// The dotted name of the package that the entry file is imported in, if any.
    pub(super) package: String,
    /// The folders to import from, beside the entry file's.
    pub(super) roots: Vec<String>,
    /// The modules in the entry file's folder.
    pub(super) siblings: Vec<String>,
    /// The requirements in the file itself.
    pub(super) declared: Vec<String>,
    /// Those of its project's requirements that it imports.
    pub(super) listed: Vec<String>,
}

/// The files of a Python plugin.
pub struct Script<'a> {
    payload: &'a [u8],
    all_settings: Map<String, Value>,
    pub(super) settings: Settings,
}

impl<'a> Script<'a> {
    /// Nothing, if `payload` is not a Python plugin's that can run outside its own runtime.
    pub fn read(payload: &'a [u8]) -> Option<Self> {
        let mut all_settings = Map::new();
        for (_, contents) in files_in(payload).filter(|(path, _)| *path == SETTINGS) {
            all_settings.extend(serde_json::from_slice::<Map<String, Value>>(contents).ok()?);
        }
        let settings = Settings::deserialize(&Value::Object(all_settings.clone())).ok()?;
        is_plain(&settings.entry).then_some(Self { payload, all_settings, settings })
    }

    /// What its runtime is told about it.
    pub fn settings(&self) -> &Map<String, Value> {
        &self.all_settings
    }

    /// The entry file's folder, below the root that the files are unpacked in.
    pub fn home(&self) -> &Path {
        Path::new(&self.settings.entry).parent().unwrap_or(Path::new(""))
    }

    /// Writes its files below the empty folder `root`.
    pub fn unpack(&self, root: &Path) -> Result<(), Error> {
        fs_err::create_dir_all(root.join(self.home()))?;
        for (path, contents) in files_in(self.payload).filter(|(path, _)| *path != SETTINGS) {
            let relative =
                path.strip_prefix(ROOT).and_then(|path| path.strip_prefix('/')).filter(|path| is_plain(path));
            let outside = || Error::Source(format!("the plugin has a file at {path:?}, outside its own folder"));
            let file = root.join(relative.ok_or_else(outside)?);
            fs_err::create_dir_all(file.parent().unwrap_or(root))?;
            fs_err::write(file, contents)?;
        }
        Ok(())
    }

    /// The plugin whose entries are what the function `name` returns. `runtime` is all that precedes the payload.
    pub fn with_factory(&self, runtime: &[u8], name: &str, arguments: &Map<String, Value>) -> Vec<u8> {
        let mut payload = Archive(self.payload.to_vec());
        payload.add_settings(&json!({ "factory": { "name": name, "arguments": arguments } }));
        wasm::with_payload(runtime.to_vec(), payload.bytes())
    }
}

/// Whether `path` stays below the folder that it is joined to.
fn is_plain(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_cannot_write_outside_its_folder() {
        for path in ["/plugin/../x.py", "/plugin//tmp/x.py", "/pluginx/y.py", "/tmp/x.py", "/plugin/"] {
            let mut archive = Archive::default();
            archive.add(path, b"");
            archive.add_settings(&json!({ "entry": "s.py" }));
            let folder = tempfile::tempdir().unwrap();
            let unpacked = Script::read(archive.bytes()).unwrap().unpack(&folder.path().join("root"));
            assert!(unpacked.unwrap_err().to_string().contains("outside its own folder"), "{path}");
        }
        let mut archive = Archive::default();
        archive.add_settings(&json!({ "entry": "../s.py" }));
        assert!(Script::read(archive.bytes()).is_none());
    }
}
