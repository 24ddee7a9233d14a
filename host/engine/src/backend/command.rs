//! `command(run=[…])`: any program of the user's, as long-lived subprocesses.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use scorebox_model::{DerivedField, Entry, Failure, Kind, Need, Object, Plan, RowField, Scope};
use scorebox_suite::{Timeout, from_object};
use serde::Deserialize;

use super::process::{Launch, Pool};
use super::program::{Exchanged, Program, ProgramCall};

/// Runs a program of yours, unsandboxed, and exchanges one line of JSON with it for each row.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Config {
    /// The program and its arguments. No shell reads them.
    run: Vec<String>,
    /// The folder that it runs in; by default the suite's.
    cwd: PathBuf,
    /// How many copies of it may run at once; by default one.
    processes: Option<NonZeroU16>,
    /// How many requests one copy takes at once; by default one, or all of them if it shows that it can.
    concurrency: Option<NonZeroU16>,
    /// How long it may take to read its first request; by default as long as a call, and at least 5 seconds.
    startup_timeout: Option<Timeout>,
    /// The fields that it is sent; by default the whole row. `session` or `turns` make it a multi-turn scorer.
    #[schemars(with = "Option<Vec<String>>")]
    needs: Option<Vec<RowField>>,
}

pub struct Command {
    needs: Option<Vec<RowField>>,
    pool: Pool,
}

impl Command {
    pub const NAME: &str = "command";

    pub fn new(config: Object) -> Result<Self> {
        let config: Config = from_object(config)?;
        let Some((name, arguments)) = config.run.split_first() else {
            bail!("`run` is missing; write it as in command(run=[\"python\", \"score.py\"])");
        };
        let pool = Pool::new(Launch {
            names: vec![name.clone()],
            arguments: arguments.to_vec(),
            cwd: config.cwd,
            processes: config.processes.map_or(1, |count| count.get().into()),
            concurrency: config.concurrency.map(|count| count.get().into()),
            greeting: None,
            startup_timeout: config.startup_timeout.map(|timeout| timeout.0),
        });
        Ok(Self { needs: config.needs, pool })
    }

    pub fn entry(kind: Kind) -> Entry {
        let schema = schemars::schema_for!(Config).to_value();
        let description = schema["description"].as_str().map(str::to_owned);
        Entry { name: Self::NAME.into(), kind, description, config: Some(schema), ..Entry::default() }
    }
}

#[async_trait]
impl Program for Command {
    async fn entries(&self, kind: Kind, timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure> {
        // Starting it now refuses a misspelt program before the run.
        self.pool.start(timeout).await?;
        let whole_row = [
            RowField::Inputs(None),
            RowField::Derived(DerivedField::Tags),
            RowField::Outputs,
            RowField::Expectations(None),
            RowField::Derived(DerivedField::Answer),
            RowField::Derived(DerivedField::Trace),
        ];
        let whole_row = if kind == Kind::Adapter { &whole_row[..2] } else { &whole_row };
        let needs: Vec<Need> = match &self.needs {
            Some(fields) => fields.iter().map(|field| Need { field: field.clone(), required: true }).collect(),
            None => whole_row.iter().map(|field| Need { field: field.clone(), required: false }).collect(),
        };
        let is_multi_turn = needs
            .iter()
            .any(|need| matches!(need.field, RowField::Derived(DerivedField::Session | DerivedField::Turns)));
        let scope = if is_multi_turn { Scope::Session } else { Scope::Row };
        Ok(vec![(Self::entry(kind), Plan { needs, scope, dynamic: true, ..Plan::default() })])
    }

    async fn exchange(&self, _entry: &str, call: ProgramCall) -> Exchanged {
        self.pool.exchange(call).await
    }
}
