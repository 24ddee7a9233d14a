//! `native-bench DATA STORE` is the reference job with no sandbox: scorebox's reader, chunks and run folder around the
//! built-in checks compiled for this machine. It prints the metrics as JSON.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, bail};
use scorebox_data::{Batch, Mapper, Options, Origin, Selector, View};
use scorebox_model::{Feedback, Need, Outcome, Step};
use scorebox_store::{Chunk, Manifest, Records, Slot, Store, Writer};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SCORERS: [&str; 2] = ["exact_match", "token_overlap"];
const FIELDS: [&str; 2] = ["answer", "expectations.expected_response"];
const CHUNK_ROWS: usize = 1024;
const CHUNK_BYTES: usize = 4 << 20;

/// Stores chunks in row order, whatever order they are finished in.
struct Committer {
    writer: Writer,
    finished: BTreeMap<u64, (Chunk, Records)>,
}

impl Committer {
    fn finish(&mut self, first_row: u64, piece: (Chunk, Records)) -> Result<()> {
        self.finished.insert(first_row, piece);
        while let Some((chunk, mut records)) = self.finished.remove(&self.writer.rows()) {
            self.writer.write_rows(chunk)?;
            self.writer.write_results(&mut records)?;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let [_, data, store] = &Vec::from_iter(std::env::args())[..] else { bail!("usage: native-bench DATA STORE") };
    let (reader, mapper) = scorebox_data::open(Origin::Path(data.into()), &Options::default())?;
    let scorers = SCORERS.map(|name| Step { name: name.into(), ..Step::default() }).into();
    let writer = Store::new(store.into()).create(Manifest { scorers, ..Manifest::starting_now() }, &[])?;

    let feed = Mutex::new((reader, 0));
    let next_batch = || -> Result<_> {
        let (reader, rows) = &mut *feed.lock().expect("no worker panicked");
        let (first_row, batch) = (*rows, reader.next_batch(CHUNK_ROWS, CHUNK_BYTES)?);
        *rows += batch.as_ref().map_or(0, Batch::len) as u64;
        Ok(batch.map(|batch| (first_row, batch)))
    };
    let committer = Mutex::new(Committer { writer, finished: BTreeMap::new() });
    let work = || -> Result<()> {
        while let Some((first_row, batch)) = next_batch()? {
            let piece = score(&mapper, &batch, first_row)?;
            committer.lock().expect("no worker panicked").finish(first_row, piece)?;
        }
        Ok(())
    };
    rayon::broadcast(|_| work()).into_iter().collect::<Result<()>>()?;

    let mut writer = committer.into_inner().expect("no worker panicked").writer;
    writer.end_rows()?;
    let means = writer.run().scores()?.columns.into_iter().map(|column| {
        let sum: f64 = column.entries.iter().filter_map(|entry| entry.number()).sum();
        (format!("{}/mean", column.name), sum / column.entries.len() as f64)
    });
    println!("{}", json!({ "metrics": BTreeMap::from_iter(means) }));
    Ok(())
}

fn score(mapper: &Mapper, batch: &Batch, first_row: u64) -> Result<(Chunk, Records)> {
    let failed = |failure: scorebox_sdk::Failure| anyhow!(failure.message);
    let plugin = checks::plugin();
    let scorers: Result<Vec<_>, _> = SCORERS.iter().map(|name| plugin.scorer(name, json!({}))).collect();
    let mut scorers = scorers.map_err(failed)?;
    let selector =
        Selector::new(&FIELDS.map(|field| Need { field: field.parse().expect("it is a field"), required: true }));
    let (mut chunk, mut records) = (Chunk::with_capacity(batch.bytes()), Records::default());
    for index in 0..batch.len() {
        let row = mapper.row(batch, index)?;
        chunk.push(&row);
        let view = View::new(&row, None);
        let arguments = view.arguments(&selector).map_err(|failure| anyhow!(failure.message))?;
        let fields = scorebox_sdk::Row::default()
            .with(FIELDS[0], arguments.context[0].value.as_str())
            .with(FIELDS[1], arguments.expectations[0].value.as_str());
        let slot = Slot { row: (first_row + index as u64) as u32, repeat: 0 };
        for (position, scorer) in scorers.iter_mut().enumerate() {
            let outcome = match scorer.score(&fields).map_err(failed)?.pop().context("a row was skipped")?.outcome {
                scorebox_sdk::Outcome::Boolean(verdict) => Outcome::Boolean(verdict),
                scorebox_sdk::Outcome::Number(number) => Outcome::Number(number),
                other => bail!("unexpected value {other:?}"),
            };
            records.push_call(slot, position, Ok(vec![Feedback::new(outcome)]).into());
        }
    }
    Ok((chunk, records))
}
