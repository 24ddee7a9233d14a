use std::path::PathBuf;

use anyhow::ensure;
use bytesize::ByteSize;
use scorebox_toolchain::Options;

use crate::{Exit, context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A .py, .js, .ts or .c file, or a project's folder in any language
    source: PathBuf,
    /// The .wasm file to write
    #[arg(short, long, value_name = "FILE.wasm")]
    output: PathBuf,
    /// A data file or a folder that a script may carry, beside the modules that it imports
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// Fail rather than download a tool or a dependency
    #[arg(long)]
    offline: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let output = args.output.display();
    ensure!(args.output.extension().is_some_and(|extension| extension == "wasm"), "{output} must end in .wasm");
    let options = Options {
        cache_dir: context::engine()?.setup.cache_dir.clone(),
        include: args.include,
        offline: args.offline,
        notify: Box::new(terminal::note),
    };
    let plugin = scorebox_toolchain::build(&args.source, &options)?;
    if let Some(folder) = args.output.parent() {
        fs_err::create_dir_all(folder)?;
    }
    fs_err::write(&args.output, &plugin)?;
    let (size, digest) = (ByteSize::b(plugin.len() as u64), scorebox_model::digest(&plugin));
    terminal::note(&format!("Built {output} ({size}, sha256 {digest})"));
    Ok(Exit::Success)
}
