//! The programs that a SPEC can start.

use std::sync::Arc;

use anyhow::{Context, Result};
use scorebox_model::{Entry, Kind, Object};

use super::command::Command;
use super::program::Program;
use super::python::Python;

#[derive(Clone, Copy)]
pub enum Subprocess {
    Command,
    Python,
}

impl Subprocess {
    pub const ALL: [Self; 2] = [Self::Command, Self::Python];

    pub fn named(source: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == source)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Command => Command::NAME,
            Self::Python => Python::NAME,
        }
    }

    /// How it is listed beside the built-ins.
    pub fn entry(self) -> Entry {
        match self {
            Self::Command => Command::entry(Kind::Scorer),
            Self::Python => Python::entry(Kind::Scorer),
        }
    }

    /// Checks `config`. No process starts before the first request.
    pub fn program(self, config: Object) -> Result<Arc<dyn Program>> {
        let place = || format!("in `{}`", self.name());
        Ok(match self {
            Self::Command => Arc::new(Command::new(config).with_context(place)?),
            Self::Python => Arc::new(Python::new(config).with_context(place)?),
        })
    }
}
