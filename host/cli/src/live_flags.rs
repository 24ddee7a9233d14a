//! The flags that `serve` and `watch` share.

use anyhow::Result;
use scorebox_engine::{Boundary, BudgetPeriod};
use scorebox_suite::Overrides;

use crate::context;
use crate::flags::{CallFlags, ScorerFlags};

#[derive(clap::Args)]
#[command(mut_args = for_live_work)]
pub struct LiveFlags {
    #[command(flatten)]
    scorers: ScorerFlags,
    /// The path to the answer text within a structured output
    #[arg(long, value_name = "PATH")]
    answer: Option<String>,
    /// Keep the sandbox in this process, on a system that cannot confine a worker
    #[arg(long)]
    no_worker: bool,
    #[command(flatten)]
    calls: CallFlags,
    /// What --max-calls and --max-tokens are for
    #[arg(long, value_name = "hour|day", default_value = "day")]
    pub budget_per: BudgetPeriod,
}

impl LiveFlags {
    pub fn boundary(&self) -> Boundary {
        if self.no_worker { Boundary::InProcess } else { Boundary::Worker(context::own_command(context::WORK)) }
    }

    pub fn overrides(self) -> Result<Overrides> {
        let mut overrides = self.scorers.overrides(self.calls)?;
        overrides.keys.answer = self.answer;
        Ok(overrides)
    }
}

fn for_live_work(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "max_calls" => flag.help("The most model calls in a day, or an hour"),
        "max_tokens" => flag.help("The most tokens in a day, or an hour"),
        "cache" => flag.help("Keep the judges' replies on disk, with the texts that they quote"),
        _ => flag,
    }
}
