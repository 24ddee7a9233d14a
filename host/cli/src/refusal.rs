//! After an error, nothing may go on showing an earlier run's verdict. The command line itself may be what was refused,
//! so this reads it word by word.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use scorebox_engine::workflows::{self, output_file};
use scorebox_suite::{DataRef, RunRef, RunRequest, SuiteFile};

use crate::{context, terminal};

/// Discards the stale JUnit file of the command in `arguments`, and records the refusal of the run that it asked for.
pub fn clean_up(arguments: &[OsString], began_ms: i64) {
    let words: Vec<&str> = arguments.iter().skip(1).filter_map(|word| word.to_str()).collect();
    if let Err(cause) = try_to_clean_up(&words, began_ms) {
        terminal::note(&format!("warning: the results of an earlier run may still show: {cause}"));
    }
}

fn try_to_clean_up(words: &[&str], began_ms: i64) -> Result<()> {
    let Some(&command @ ("run" | "merge" | "resume")) = words.first() else { return Ok(()) };
    if let Some(path) = value_of("--junit", words) {
        output_file::discard_junit(Path::new(path))?;
    }
    if command != "resume" {
        let name = value_of("--name", words).map(str::to_owned).or_else(|| name_in_suite(words));
        let request = RunRequest {
            name,
            data: words.iter().filter_map(|word| word.parse().ok()).find(|data| matches!(data, DataRef::Run(_))),
            baseline: value_of("--baseline", words).map(RunRef::from),
            ..RunRequest::default()
        };
        workflows::record_refusal(&context::engine()?, &request, began_ms);
    }
    Ok(())
}

fn value_of<'a>(flag: &str, words: &[&'a str]) -> Option<&'a str> {
    let apart = words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    apart.or_else(|| words.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('=')))
}

/// The suite's `name`, read from its own line, as the rest of the file may be malformed.
fn name_in_suite(words: &[&str]) -> Option<String> {
    let path = words.iter().find(|word| SuiteFile::is_meant(word) && Path::new(word).is_file())?;
    let text = fs_err::read_to_string(path).ok()?;
    let mut top_lines = text.lines().take_while(|line| !line.starts_with('['));
    top_lines.find_map(|line| Some(line.parse::<toml::Table>().ok()?.get("name")?.as_str()?.to_owned()))
}
