use crate::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`show` is not built yet")
}
