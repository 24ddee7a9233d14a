use std::path::PathBuf;

use scorebox_assets::STARTER;
use scorebox_suite::SuiteKeys;

use crate::exit::Exit;
use crate::terminal;

const SUITE: &str = "suite.toml";
const CASES: &str = "cases.jsonl";
const SCHEMA: &str = "suite.schema.json";

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let files = [
        (SUITE, format!("#:schema ./{SCHEMA}\n\n{}", STARTER.file(SUITE).text())),
        (CASES, STARTER.file(CASES).text().to_owned()),
        (SCHEMA, serde_json::to_string_pretty(&SuiteKeys::schema())?),
    ];
    let files = files.map(|(name, content)| (args.folder.join(name), content));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        anyhow::bail!("{} already exists; name another folder, as in `scorebox init evals`", path.display());
    }
    fs_err::create_dir_all(&args.folder)?;
    for (path, content) in &files {
        fs_err::write(path, content)?;
        terminal::note(&format!("Wrote {}", path.display()));
    }
    terminal::note(&format!("Now try: scorebox run {}", files[0].0.display()));
    Ok(Exit::Success)
}
