use scorebox_engine::workflows;

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm file, or a script to build
    file: String,
    /// Where to publish it, as in oci://ghcr.io/acme/scorers:1.0
    address: String,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let digest = workflows::push(&context::engine()?, &args.file.parse()?, &args.address)?;
    terminal::note(&format!("Pushed {} to {}", args.file, args.address));
    terminal::print(&format!("sha256:{digest}"))?;
    Ok(Exit::Success)
}
