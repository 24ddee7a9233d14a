use std::path::PathBuf;

use scorebox_toolchain::Language;

use crate::exit::Exit;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to create, which also names the plugin
    name: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "python")]
    lang: Language,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    scorebox_toolchain::create(args.lang, &args.name)?;
    let folder = args.name.display();
    terminal::note(&format!("Created {folder}, with one scorer and its cases. Try them with: scorebox test {folder}"));
    Ok(Exit::Success)
}
