use std::collections::HashMap;

use crate::Secret;

/// The variables of the process and of a `.env` file. It holds keys, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Environment {
    process: HashMap<String, String>,
    file: HashMap<String, String>,
}

/// One variable that is set and not empty.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its value.
    pub value: &'a str,
    /// Whether it came from `.env`.
    pub from_file: bool,
}

/// A `.env` file, which may have come with a cloned project, tried to direct the user's own credential.
#[derive(Debug, thiserror::Error)]
#[error(
    "{address} comes from .env but {credential} from the environment, and scorebox does not send your credential \
     to an address that a file chose; set both in .env, or both in the environment"
)]
pub struct MixedSources {
    address: String,
    credential: String,
}

impl Environment {
    /// Joins the two sources. The process wins where both set a variable.
    pub fn new(process: HashMap<String, String>, file: HashMap<String, String>) -> Self {
        Self { process, file }
    }

    /// Sets a variable as if the process had it.
    pub fn set(&mut self, name: &str, value: &str) {
        self.process.insert(name.to_owned(), value.to_owned());
    }

    /// The variable `name`.
    pub fn get(&self, name: &str) -> Option<Variable<'_>> {
        let (from_file, (name, value)) = match self.process.get_key_value(name) {
            Some(found) => (false, found),
            None => (true, self.file.get_key_value(name)?),
        };
        (!value.is_empty()).then_some(Variable { name, value, from_file })
    }

    /// Every variable that is set.
    pub fn all(&self) -> impl Iterator<Item = Variable<'_>> {
        let only_in_file = self.file.keys().filter(|name| !self.process.contains_key(*name));
        self.process.keys().chain(only_in_file).filter_map(|name| self.get(name))
    }

    /// The credentials among all variables, with those of `.env` that the process overrides: an app may load the file.
    pub fn secrets(&self) -> impl Iterator<Item = Secret> {
        self.process.iter().chain(&self.file).flat_map(|(name, value)| Secret::in_variable(name, value))
    }

    /// The value of the variable `name`.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.get(name).map(|variable| variable.value)
    }
}

impl Variable<'_> {
    /// Checks that this address may be sent `credential`.
    pub fn may_receive(&self, credential: &Variable<'_>) -> Result<(), MixedSources> {
        if self.from_file && !credential.from_file {
            return Err(MixedSources { address: self.name.to_owned(), credential: credential.name.to_owned() });
        }
        Ok(())
    }
}
