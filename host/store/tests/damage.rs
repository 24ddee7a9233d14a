//! After any flipped bit or cut in a run folder, continuing the run destroys nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use scorebox_model::{Failure, Feedback, Outcome, Row, Spending, Step, code};
use scorebox_store::{Chunk, Error, Manifest, Records, Run, Slot, Status, Store, Writer};

const ROWS: u32 = 3;
const LOGS: [&str; 3] = ["rows.jsonl", "rows.log", "results.log"];

type Files = BTreeMap<&'static str, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// Stopped while it read its dataset.
    Reading,
    /// Stopped with all rows stored.
    Scoring,
    /// The same, by a full disk in the middle of a result.
    Torn,
    Finished,
}

struct Folder {
    path: PathBuf,
    files: Files,
    _store: tempfile::TempDir,
}

impl Folder {
    fn at(stage: Stage) -> Self {
        let store = tempfile::tempdir().unwrap();
        let manifest = Manifest {
            id: "abc123".into(),
            scorers: vec![Step { name: "length".into(), ..Step::default() }],
            gates: vec!["length >= 1".into()],
            ..Manifest::default()
        };
        let mut writer = Store::new(store.path().into()).create(manifest, &[]).unwrap();
        for row in 0..ROWS {
            let mut chunk = Chunk::default();
            chunk.push(&Row::parse(&format!(r#"{{"outputs":{row}}}"#)).unwrap());
            writer.write_rows(chunk).unwrap();
            write_call(&mut writer, row, Err(Failure::new(code::TRAP, "first")));
        }
        write_call(&mut writer, 0, Ok(7));
        writer.spending_recorder().record(Spending { calls: 4, tokens: 480 }).unwrap();
        if stage != Stage::Reading {
            writer.end_rows().unwrap();
        }
        if stage == Stage::Finished {
            writer.update(|manifest| manifest.status = Status::Finished).unwrap();
        }
        let path = writer.run().folder().to_owned();
        drop(writer);
        if stage == Stage::Torn {
            let log = std::fs::read(path.join("results.log")).unwrap();
            std::fs::write(path.join("results.log"), [&log[..], &log[..13]].concat()).unwrap();
        }
        Self { files: read_files(&path), path, _store: store }
    }

    /// Puts `bytes` in the file `name`, and continues the run as `resume` does. Gives the files after that, unless it
    /// was refused, in which case they must be untouched.
    fn resume_with(&self, name: &'static str, bytes: Vec<u8>) -> Option<Files> {
        let mut damaged = self.files.clone();
        damaged.insert(name, bytes);
        self.put(&damaged);
        let is_resumed = resume(&self.path).unwrap_or(false);
        let after = read_files(&self.path);
        assert!(is_resumed || after == damaged, "a refusal changed the folder");
        is_resumed.then_some(after)
    }

    fn put(&self, files: &Files) {
        for (name, bytes) in files {
            if std::fs::read(self.path.join(name)).unwrap() != *bytes {
                std::fs::write(self.path.join(name), bytes).unwrap();
            }
        }
    }

    /// The files once the undamaged run has been continued.
    fn resumed(&self) -> Files {
        self.resume_with("rows.log", self.files["rows.log"].clone()).unwrap()
    }
}

fn write_call(writer: &mut Writer, row: u32, result: Result<i32, Failure>) {
    let mut records = Records::default();
    let result = result.map(|value| vec![Feedback::new(Outcome::Integer(value))]);
    records.push_call(Slot { row, repeat: 0 }, 0, result.into());
    writer.write_results(&mut records).unwrap();
}

fn read_files(folder: &Path) -> Files {
    let names = LOGS.into_iter().chain(["manifest.json", "spending"]);
    names.map(|name| (name, std::fs::read(folder.join(name)).unwrap())).collect()
}

fn resume(folder: &Path) -> Result<bool, Error> {
    let mut writer = Writer::reopen(&Run::open(folder)?)?;
    writer.run().spending()?;
    if writer.run().has_changed_rules()? {
        return Ok(false);
    }
    writer.update(|_| ())?;
    Ok(true)
}

fn flips(bytes: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..bytes.len() * 8).map(|bit| {
        let mut flipped = bytes.to_vec();
        flipped[bit / 8] ^= 1 << (bit % 8);
        (bit / 8, flipped)
    })
}

const STAGES: [Stage; 4] = [Stage::Reading, Stage::Scoring, Stage::Torn, Stage::Finished];

#[test]
fn no_flipped_bit_in_a_log_is_taken_for_a_torn_tail() {
    for stage in STAGES {
        let folder = Folder::at(stage);
        let whole = folder.resumed();
        for name in LOGS.into_iter().chain(["spending"]) {
            for (byte, flipped) in flips(&folder.files[name]) {
                let Some(after) = folder.resume_with(name, flipped.clone()) else { continue };
                // Until rows have a digest, the engine checks them against the dataset.
                let is_unchecked_text = stage == Stage::Reading && name == "rows.jsonl";
                let is_in_torn_tail = byte >= whole[name].len();
                assert!(is_unchecked_text || is_in_torn_tail, "{stage:?}: byte {byte} of {name}");
                let mut expected = whole.clone();
                expected.insert(name, flipped[..whole[name].len()].to_vec());
                assert_eq!(after, expected, "{stage:?}: byte {byte} of {name}");
            }
        }
    }
}

#[test]
fn a_cut_costs_nothing_but_what_it_tore() {
    for stage in STAGES {
        let folder = Folder::at(stage);
        let whole = folder.resumed();
        for name in LOGS.into_iter().chain(["manifest.json"]) {
            for length in 0..folder.files[name].len() {
                let after = folder.resume_with(name, folder.files[name][..length].to_vec());
                let could_be_a_kill = name == "results.log" && stage != Stage::Finished;
                assert_eq!(after.is_some(), could_be_a_kill, "{stage:?}: {name} cut to {length}");
                let Some(mut after) = after else { continue };
                let kept = after.insert(name, whole[name].clone()).unwrap();
                let longest_frame = u32::from_le_bytes(whole[name][..4].try_into().unwrap()) as usize + 8;
                assert!(whole[name].starts_with(&kept) && length - kept.len() < longest_frame, "cut to {length}");
                assert_eq!(after, whole);
            }
        }
    }
}

#[test]
fn no_flipped_bit_in_the_manifest_spreads() {
    let mut folder = Folder::at(Stage::Scoring);
    for has_checksum in [true, false] {
        if !has_checksum {
            let mut manifest: serde_json::Value = serde_json::from_slice(&folder.files["manifest.json"]).unwrap();
            manifest.as_object_mut().unwrap().remove("rules_checksum").unwrap();
            folder.files.insert("manifest.json", manifest.to_string().into_bytes());
        }
        let whole = folder.resumed();
        let text = |files: &Files| String::from_utf8(files["manifest.json"].clone()).unwrap();
        for (byte, flipped) in flips(&folder.files["manifest.json"]) {
            // Most flips leave no JSON, and one in each byte is enough of those.
            let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&flipped).is_ok();
            if !is_json && flipped[byte] != folder.files["manifest.json"][byte] ^ 1 {
                continue;
            }
            let Some(after) = folder.resume_with("manifest.json", flipped) else { continue };
            assert!(LOGS.iter().all(|name| after[name] == whole[name]), "byte {byte}");
            let (now, then) = (text(&after), text(&whole));
            let changed = now.lines().zip(then.lines()).filter(|(now, then)| now != then);
            assert!(changed.filter(|(now, _)| !now.contains("rules_checksum")).count() <= 1, "byte {byte}: {now}");
            assert!(!has_checksum || now.contains("length >= 1"), "byte {byte}: {now}");
        }
    }
}

#[test]
fn an_overwritten_header_is_damage_and_zeros_at_the_end_are_not() {
    let folder = Folder::at(Stage::Torn);
    for filler in [0, 0x7f, 0xff] {
        let mut log = folder.files["results.log"].clone();
        log[..8].fill(filler);
        assert_eq!(folder.resume_with("results.log", log), None);
    }
    let whole = folder.resumed();
    let after_power_cut = [&whole["results.log"][..], &[0; 4096]].concat();
    assert_eq!(folder.resume_with("results.log", after_power_cut), Some(whole));
}

#[test]
fn a_torn_tail_stays_until_something_is_written() {
    let folder = Folder::at(Stage::Torn);
    drop(Writer::reopen(&Run::open(&folder.path).unwrap()).unwrap());
    assert_eq!(read_files(&folder.path), folder.files);
}
