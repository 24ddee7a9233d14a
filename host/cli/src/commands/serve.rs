use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::value_parser;
use scorebox_server::ServeOptions;
use scorebox_suite::{RunRequest, Size, SuiteFile};

use crate::exit::Exit;
use crate::live_flags::LiveFlags;
use crate::{context, progress, terminal};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  scorebox serve -s pii_detection -s scorers.py --port 8400
  curl localhost:8400/score --json '{\"outputs\": \"Write to me\"}'")]
pub struct Args {
    /// A suite (.toml), for its scorers, grants, limits and budgets
    suite: Option<PathBuf>,
    /// With 0, any free port
    #[arg(long, value_name = "N", default_value_t = 8400)]
    port: u16,
    /// The address to listen on; any but loopback needs SCOREBOX_TOKEN
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    host: IpAddr,
    /// The largest request
    #[arg(long, value_name = "SIZE", default_value = "4MiB")]
    max_body: Size,
    /// The most rows in a request
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    max_batch: u32,
    /// The most requests being scored at once
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = value_parser!(u32).range(1..))]
    max_queue: u32,
    #[command(flatten)]
    live: LiveFlags,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let options = ServeOptions {
        address: SocketAddr::new(args.host, args.port),
        max_body_bytes: usize::try_from(args.max_body.0)?,
        max_batch_rows: args.max_batch as usize,
        max_queue: args.max_queue as usize,
        budget_period: args.live.budget_per,
        boundary: args.live.boundary(),
    };
    let request = RunRequest::new(args.suite.as_deref().map(SuiteFile::read).transpose()?, args.live.overrides()?)?;
    let engine = context::engine()?;
    progress::stop_on_signal(&engine);
    if scorebox_server::serve(&engine, &request, &options)? {
        return Ok(Exit::Success);
    }
    terminal::note("error: some requests were still open after a minute, and were dropped");
    Ok(Exit::Incomplete)
}
