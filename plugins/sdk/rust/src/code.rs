//! Runs code that nobody trusts, such as a model's, in a child sandbox. It needs no grant.
//!
//! Passing a limit is the [`Ran::error`] of the result, and no failure of the call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;

/// What a child can run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a comment would turn each into a branch of the config's schema")]
pub enum Language {
    #[default]
    Python,
    JavaScript,
}

/// A source and how to run it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Code<'a> {
    /// Its language.
    pub language: Language,
    /// Its text.
    pub source: &'a str,
    /// What runs before it, such as imports and helpers.
    pub setup: Option<&'a str>,
    /// With it the source is a program, and without it a module that can then be called.
    pub stdin: Option<&'a str>,
    /// A SQLite file in a granted folder. The child has a copy at `/data/database.sqlite`.
    pub database: Option<&'a str>,
    /// The scorer's own, unless these are lower.
    pub limits: Limits,
}

/// What a child may use.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Limits {
    /// Over all its calls.
    pub fuel: Option<u64>,
    /// In bytes.
    pub memory: Option<u64>,
    /// The bytes that one call prints or returns.
    pub output: Option<u64>,
}

/// What came of running code, or of a call into it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Ran {
    child: u32,
    value: Option<Box<serde_json::value::RawValue>>,
    /// What it printed.
    pub stdout: String,
    /// Why it did not finish.
    pub error: Option<CodeError>,
    /// The fuel that this took.
    pub fuel_used: u64,
    /// What the row's children have left.
    pub fuel_left: u64,
}

/// Why code did not finish.
#[derive(Clone, Debug, Deserialize)]
pub struct CodeError {
    /// Such as `exception`, `exit` or `fuel`; `docs/reference/interface.md` lists them.
    pub kind: String,
    /// What the code did, as in `exited with status 1`.
    pub message: String,
    /// What else is known, such as an exit's `status` or an exception's `types`.
    #[serde(flatten)]
    pub more: serde_json::Map<String, Value>,
}

impl Code<'_> {
    /// Runs it in a new child.
    pub fn run(&self) -> Result<Ran> {
        ask(self)
    }
}

impl Ran {
    /// What the call returned.
    pub fn value<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_str(self.value.as_ref().map_or("null", |value| value.get()))?)
    }

    /// Calls one of the code's functions.
    pub fn call(&self, function: &str, args: &[Value]) -> Result<Ran> {
        ask(&json!({ "child": self.child, "call": function, "args": args }))
    }

    /// Runs `tests` in a child of their own, from which they call the code. They take their helpers from `setup`.
    pub fn test(&self, tests: &str, entry_point: Option<&str>, setup: Option<&str>) -> Result<Ran> {
        ask(&json!({ "tests": self.child, "source": tests, "entry_point": entry_point, "setup": setup }))
    }
}

fn ask(request: &impl Serialize) -> Result<Ran> {
    crate::host::call("run_code", request, crate::bindings::scorebox::eval::host::run_code)
}
