use bytesize::ByteSize;
use scorebox_engine::workflows::{self, CleanOptions, Cleaned};
use scorebox_model::text::counted;

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
#[command(after_help = "Without a flag, nothing is removed. A run that is going, and the rest of a kept matrix, stay.")]
pub struct Args {
    /// Remove the runs that started, and what the cache last used, longer ago than this, such as 30d
    #[arg(long, value_name = "AGE")]
    older_than: Option<humantime::Duration>,
    /// Remove all runs but the newest N; with --older-than, only old ones
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Remove compiled plugins, runtimes and downloads; with --older-than, only old ones, and no runs
    #[arg(long)]
    cache: bool,
    /// Forget the cached replies of models, which were paid for
    #[arg(long, conflicts_with = "older_than")]
    replies: bool,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let Args { older_than, keep, cache, replies, dry_run, json } = args;
    let options = CleanOptions { older_than: older_than.map(Into::into), keep, cache, replies, dry_run };
    let cleaned = workflows::clean(&context::engine()?, &options)?;
    if json {
        terminal::print_json(&cleaned)?;
        return Ok(Exit::Success);
    }
    let Cleaned { removed_runs, kept_runs, freed_cache_bytes, cache_bytes, reply_bytes } = cleaned;
    let done = if older_than.is_none() && keep.is_none() && !cache && !replies {
        "Nothing was removed: choose with --older-than, --keep, --cache or --replies".to_owned()
    } else {
        let verb = if dry_run { "Would remove" } else { "Removed" };
        format!("{verb} {} and {} of the cache", counted(removed_runs.len() as u64, "run"), ByteSize(freed_cache_bytes))
    };
    terminal::print(&format!(
        "{done}.\nLeft: {}, and in the cache {} of code and {} of replies.",
        counted(kept_runs as u64, "run"),
        ByteSize(cache_bytes),
        ByteSize(reply_bytes)
    ))?;
    Ok(Exit::Success)
}
