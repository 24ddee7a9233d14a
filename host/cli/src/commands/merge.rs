use crate::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`merge` is not built yet")
}
