use std::path::PathBuf;

use scorebox_engine::workflows::{self, output_file};

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An oci:// or https:// address
    address: String,
    /// The file to write [default: NAME.wasm, after the address]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The digest that the plugin must have
    #[arg(long, value_name = "DIGEST")]
    sha256: Option<String>,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let bytes = workflows::pull(&context::engine()?, &args.address, args.sha256.as_deref(), false)?;
    let path = match args.output {
        Some(path) => path,
        None => {
            let last = args.address.split('?').next().and_then(|address| address.rsplit(['/', '\\']).next());
            let name = last.and_then(|last| last.split([':', '@']).next()).unwrap_or_default();
            let path = PathBuf::from(format!("{}.wasm", name.trim_end_matches(".wasm")));
            let is_free = fs_err::read(&path).map_or(true, |existing| existing == bytes);
            anyhow::ensure!(is_free, "{} already exists; to replace it, add -o {0}", path.display());
            path
        }
    };
    output_file::prepare_folder(&path)?;
    fs_err::write(&path, &bytes)?;
    terminal::note(&format!("Wrote {}; see what it asks for with: scorebox scorers {0}", path.display()));
    terminal::print(&format!("sha256:{}", scorebox_model::digest(&bytes)))?;
    Ok(Exit::Success)
}
