//! A seeded mutation fuzzer for the parsers of scorebox. It is not guided by coverage. `stress/run.py` drives it.
//!
//! `fuzz TARGET CASES SEED SAMPLE…`, where each sample is a file, or for `folder` a run folder. The target
//! `file` reads each case in the format that its sample's name gives.

use std::io::{Cursor, sink};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use scorebox_analysis::{
    Filter, Gate, Rows, Subject, compare, markdown_report, summarize, to_junit, write_html_report,
};
use scorebox_data::{Options, Origin, Selector, SessionView, View, export};
use scorebox_model::Need;
use scorebox_store::Run;
use scorebox_suite::{GrantFlag, Spec, SuiteFile};
use serde_json::{Value, json};

const SLOW: Duration = Duration::from_secs(10);
const PIECES: &str = "( ) [ ] { } \" ' ` \\ # = , : . / - * % \n \r \0 é İ 😀 \\ud83d \\u0000 nan inf 1e999 -1 0 null \
                      18446744073709551615 9223372036854775807 >= and limits tags. no_regression";
const DERIVED: &str = "inputs answer output_text input_text trace retrievals tool_calls tools trace_summary turns";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, target, cases, seed, samples @ ..] = &arguments[..] else { bail!("fuzz TARGET CASES SEED SAMPLE…") };
    let (cases, mut random, scratch) = (cases.parse()?, Rng::with_seed(seed.parse()?), tempfile::tempdir()?);
    let (mut accepted, mut findings) = (0, 0);
    for case in 0..cases {
        let sample = Path::new(random.choice(samples).expect("there is a sample"));
        let input = if target == "folder" {
            damage_folder(&mut random, sample, scratch.path())?
        } else {
            mutate(&mut random, fs_err::read(sample)?)
        };
        let started = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(target, &input, sample, scratch.path())));
        accepted += u64::from(matches!(outcome, Ok(Ok(()))));
        if outcome.is_err() || started.elapsed() > SLOW {
            let kept = PathBuf::from(format!("{target}-{seed}-{case}"));
            fs_err::write(&kept, input)?;
            eprintln!("case {case} panicked or was slow; its input is in {}", kept.display());
            findings += 1;
            ensure!(findings < 20, "too many findings");
        }
    }
    println!("{cases} cases, {accepted} accepted");
    ensure!(findings == 0 && (1..cases).contains(&accepted), "{findings} findings, or the cases were all alike");
    Ok(())
}

fn parse(target: &str, input: &[u8], sample: &Path, scratch: &Path) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    match target {
        "spec" => drop((text.parse::<GrantFlag>(), text.parse::<Spec>()?)),
        "gate" => {
            let gate: Gate = text.parse()?;
            assert!(gate.to_string().parse::<Gate>().is_ok(), "a gate reads back");
        }
        "suite" => {
            fs_err::write(scratch.join("suite.toml"), input)?;
            SuiteFile::read(&scratch.join("suite.toml"))?;
        }
        "trace" => read_rows(Origin::Stream { name: "case".into(), reader: Box::new(Cursor::new(input.to_vec())) })?,
        "file" => {
            let file = scratch.join(sample.file_name().expect("a sample is a file"));
            fs_err::write(&file, input)?;
            read_rows(Origin::Path(file))?;
        }
        "folder" => read_run(&Run::open(scratch)?, &Run::open(sample)?)?,
        _ => bail!("there is no target {target}"),
    }
    Ok(())
}

/// Reads a dataset, and derives from each row all that a scorer can ask for.
fn read_rows(origin: Origin) -> Result<()> {
    let needs: Vec<Need> = DERIVED
        .split(' ')
        .map(|field| Need { field: field.parse().expect("it is a field"), required: false })
        .collect();
    let ((mut reader, mapper), selector) = (scorebox_data::open(origin, &Options::default())?, Selector::new(&needs));
    while let Some(batch) = reader.next_batch(16, 1 << 20)? {
        for index in 0..batch.len() {
            let row = mapper.row(&batch, index)?;
            drop((scorebox_data::conversation_of(&row, 0), View::new(&row, None).arguments(&selector)));
            drop((row.inputs_hash(), SessionView::new([&row], None).arguments(&selector)));
            if let Some(messages) = &row.messages {
                assert!(scorebox_data::read_messages(messages.get()).is_ok(), "stored messages read back");
            }
        }
    }
    Ok(())
}

/// Tries every reader, whatever the others say.
fn read_run(run: &Run, baseline: &Run) -> Result<()> {
    let list = |filter| -> Result<()> {
        let rows = Rows::select(run, filter)?;
        drop((rows.to_markdown(), rows.in_full(), rows.write_table(export::Format::Csv, true, sink())));
        Ok(rows.write_jsonl(true, &mut sink())?)
    };
    drop(list(Filter { failed: true, errors: true, row: None, limit: Some(50) }));
    drop(list(Filter { limit: Some(50), ..Filter::default() }));
    drop(compare(run, baseline, &[], 2).map(|comparison| comparison.to_markdown()));
    let both = [run.clone(), baseline.clone()];
    for subject in [Subject::Run(run, Some(baseline)), Subject::Ranking(&both)] {
        drop((markdown_report(subject), write_html_report(subject, &[run.manifest().clone()], &mut sink())));
    }
    let summary = summarize(run, Some(baseline))?;
    drop((summary.to_markdown(), to_junit([&summary]), serde_json::to_string(&summary)?));
    Ok(())
}

/// Copies the run in `sample` with one file changed, and returns that file.
fn damage_folder(random: &mut Rng, sample: &Path, copy: &Path) -> Result<Vec<u8>> {
    let names = ["manifest.json", "rows.jsonl", "rows.log", "results.log"];
    for name in names {
        fs_err::copy(sample.join(name), copy.join(name))?;
    }
    let name = random.choice(names).expect("there are names");
    let mut bytes = fs_err::read(copy.join(name))?;
    match name {
        "manifest.json" => bytes = mutate(random, bytes),
        "rows.jsonl" => overwrite(random, &mut bytes),
        _ => damage_frames(random, &mut bytes),
    }
    fs_err::write(copy.join(name), &bytes)?;
    Ok(bytes)
}

/// Changes payloads and mends their checksums, so that the damage gets past them.
fn damage_frames(random: &mut Rng, mut log: &mut [u8]) {
    while let Some((header, rest)) = log.split_first_chunk_mut::<8>() {
        let length = u32::from_le_bytes([header[0], header[1], header[2], header[3]]);
        let (payload, rest) = rest.split_at_mut(length as usize);
        if random.u8(..4) == 0 {
            overwrite(random, payload);
            header[4..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        }
        log = rest;
    }
}

fn overwrite(random: &mut Rng, bytes: &mut [u8]) {
    let at = random.usize(..bytes.len());
    bytes[at] = if random.bool() { random.u8(..8) } else { random.u8(..) };
}

/// JSON is mostly changed as JSON, as changed bytes seldom get past its parser.
fn mutate(random: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    let pieces: Vec<&str> = PIECES.split(' ').chain([" "]).collect();
    if let Some(mut value) = serde_json::from_slice::<Value>(&bytes).ok().filter(|_| random.u8(..5) > 0) {
        (0..random.u8(1..4)).for_each(|_| mutate_json(random, &mut value));
        return value.to_string().into_bytes();
    }
    for _ in 0..random.u8(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..6)).min(bytes.len());
        let replacement = match random.u8(..4) {
            0 => Vec::new(),
            1 => bytes[random.usize(..=start)..end].repeat(2),
            _ => random.choice(&pieces).expect("there are pieces").as_bytes().to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

fn mutate_json(random: &mut Rng, value: &mut Value) {
    let goes_down = random.u8(..10) > 0;
    match value {
        Value::Object(fields) if goes_down && !fields.is_empty() => {
            let key = random.choice(fields.keys()).expect("it has a key").clone();
            if random.u8(..12) == 0 { drop(fields.remove(&key)) } else { mutate_json(random, &mut fields[&key]) }
        }
        Value::Array(items) if goes_down && !items.is_empty() => {
            let at = random.usize(..items.len());
            match random.u8(..10) {
                0 => items.push(items[at].clone()),
                1 => drop(items.remove(at)),
                _ => mutate_json(random, &mut items[at]),
            }
        }
        Value::String(text) if goes_down => {
            let changed = match random.u8(..4) {
                0 => random.choice(["", "9223372036854775807", "-9223372036854775808"]).expect("three").into(),
                _ => mutate(random, text.clone().into_bytes()),
            };
            *text = String::from_utf8_lossy(&changed).into_owned();
        }
        _ => {
            let extremes =
                [json!(0), json!(2), json!(-1), json!(u64::MAX), json!(i64::MAX), json!(i64::MIN), json!(1e308)];
            let others = [json!(null), json!(true), json!(""), json!([]), json!({}), json!([value.clone()])];
            *value = if value.is_number() { random.choice(extremes) } else { random.choice(others) }.expect("a value");
        }
    }
}
