use serde_json::{Value, json};

use crate::entry::Instance;
use crate::{Adapter, Entry, Failure, Result, Scorer};

/// A crate's entries, as [`plugin!`](crate::plugin!) lists them. Tests use it to configure an entry as the host would.
pub struct Plugin {
    /// The package's name.
    pub name: &'static str,
    /// Its version.
    pub version: &'static str,
    /// Its description, or nothing.
    pub description: &'static str,
    /// Its licence, or nothing.
    pub license: &'static str,
    /// Its scorers and adapters.
    pub entries: Vec<Entry>,
}

impl Plugin {
    /// What the plugin tells the host about itself.
    pub fn describe(&self) -> Value {
        let stated = |text: &'static str| (!text.is_empty()).then_some(text);
        json!({
            "name": self.name,
            "version": self.version,
            "description": stated(self.description),
            "license": stated(self.license),
            "entries": Value::from_iter(self.entries.iter().map(Entry::describe)),
        })
    }

    /// The scorer `name` with the JSON object `config`.
    pub fn scorer(&self, name: &str, config: Value) -> Result<Box<dyn Scorer>> {
        match self.configure(name, config)? {
            Instance::Scorer(scorer) => Ok(scorer),
            Instance::Adapter(_) => Err(Failure::new(format!("`{name}` is an adapter"))),
        }
    }

    /// The adapter `name` with the JSON object `config`.
    pub fn adapter(&self, name: &str, config: Value) -> Result<Box<dyn Adapter>> {
        match self.configure(name, config)? {
            Instance::Adapter(adapter) => Ok(adapter),
            Instance::Scorer(_) => Err(Failure::new(format!("`{name}` is a scorer"))),
        }
    }

    pub(crate) fn configure(&self, name: &str, config: Value) -> Result<Instance> {
        let Some(entry) = self.entries.iter().find(|entry| entry.name == name) else {
            return Err(Failure::new(format!("the plugin `{}` has no `{name}`", self.name)));
        };
        let Value::Object(config) = config else { return Err(Failure::new("a config must be an object")) };
        (entry.configure)(config)
    }
}
