//! `mlflow:/…` addresses as rows.

use std::collections::HashSet;
use std::io::{Cursor, Write};

use indexmap::IndexSet;
use scorebox_data::{Options, Origin, session_of};
use scorebox_model::{Json, MlflowAddress, Row};
use serde_json::json;

use crate::error::Result;
use crate::rows::each_row;
use crate::traces::{BATCH, Found, ROW_ID, SLOT, SOURCE_RUN, TraceInfo, narrowed, of_conversation};
use crate::upload::LOCAL_RUN;
use crate::{Client, Dataset, RemoteRun};

/// What a download learnt besides the rows.
#[derive(Clone, Debug, Default)]
pub struct Downloaded {
    /// The stored dataset that they came from, for the manifest's `dataset.mlflow`.
    pub dataset: Option<serde_json::Value>,
}

impl Client {
    /// Writes up to `limit` rows of `address` to `out` as JSON Lines. The other turns of the conversations among those
    /// rows come after them, perhaps with further rows.
    pub fn download(
        &self,
        address: &MlflowAddress,
        experiment: Option<&str>,
        limit: Option<u64>,
        out: &mut dyn Write,
    ) -> Result<Downloaded> {
        match address {
            MlflowAddress::Dataset(name) => {
                let dataset = self.dataset(name, experiment)?;
                self.download_dataset(&dataset, limit, out)?;
                return Ok(Downloaded { dataset: Some(json!(dataset)) });
            }
            MlflowAddress::Traces { filter } => {
                self.download_traces(&self.experiment(experiment)?, filter, limit, out)?
            }
            MlflowAddress::Run(id) => {
                let run = self.run(id)?;
                let mut traces = self.traces_of(&run)?;
                let mut later = traces.split_off(limit.map_or(usize::MAX, |limit| limit as usize).min(traces.len()));
                let begun: HashSet<_> = traces.iter().filter_map(|found| found.info.conversation()).collect();
                later.retain(|found| found.info.conversation().is_some_and(|id| begun.contains(&id)));
                traces.append(&mut later);
                for batch in traces.chunks(BATCH) {
                    let mut lines = Vec::new();
                    for row in self.rows_of(&run, batch)? {
                        row.write_line(&mut lines);
                    }
                    out.write_all(&lines)?;
                }
            }
        }
        Ok(Downloaded::default())
    }

    /// The server cannot search a dataset's records, so one that has conversations is downloaded whole.
    fn download_dataset(&self, dataset: &Dataset, limit: Option<u64>, out: &mut dyn Write) -> Result<()> {
        if limit.is_some() {
            let mut lines = Vec::new();
            self.export_dataset(dataset, limit, &mut lines)?;
            let is_turn = |line: &str| Row::parse(line).is_ok_and(|row| session_of(&row).is_some());
            if !String::from_utf8_lossy(&lines).lines().any(is_turn) {
                return Ok(out.write_all(&lines)?);
            }
        }
        self.export_dataset(dataset, None, out)
    }

    fn download_traces(
        &self,
        experiment_id: &str,
        filter: &str,
        limit: Option<u64>,
        out: &mut dyn Write,
    ) -> Result<()> {
        const NEWEST_FIRST: &str = "timestamp_ms DESC";
        let mut turn_ids = HashSet::new();
        let mut begun = IndexSet::new();
        let first = self.search_traces(experiment_id, filter, NEWEST_FIRST, limit).inspect(|found| {
            if let Ok(Found { info, .. }) = found
                && let Some(conversation) = info.conversation()
                && limit.is_some()
            {
                turn_ids.insert(info.trace_id.clone());
                begun.insert(conversation);
            }
        });
        self.write_traces(first, out)?;

        let turns = begun.iter().flat_map(|conversation| {
            let filter = narrowed(filter, &of_conversation(conversation));
            let found = self.search_traces(experiment_id, &filter, NEWEST_FIRST, None);
            found.filter(move |turn| {
                !turn.as_ref().is_ok_and(|turn| turn.info.conversation().as_ref() != Some(conversation))
            })
        });
        self.write_traces(
            turns.filter(|turn| !turn.as_ref().is_ok_and(|turn| turn_ids.contains(&turn.info.trace_id))),
            out,
        )
    }

    fn write_traces(&self, traces: impl Iterator<Item = Result<Found>>, out: &mut dyn Write) -> Result<()> {
        let mut traces = traces.fuse();
        while let batch = traces.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?
            && !batch.is_empty()
        {
            out.write_all(&self.with_spans(&batch)?)?;
        }
        Ok(())
    }

    /// The traces of `run`, in the order of its rows.
    pub(crate) fn traces_of(&self, run: &RemoteRun) -> Result<Vec<Found>> {
        let filter = format!("attributes.run_id = '{}'", run.run_id);
        let mut traces =
            self.search_traces(&run.experiment_id, &filter, "timestamp_ms ASC", None).collect::<Result<Vec<_>>>()?;
        traces.sort_by_key(|found| found.info.slot().filter(|_| found.info.is_made_by(run)));
        Ok(traces)
    }

    /// The row behind each of up to [`BATCH`] traces of `run`.
    pub(crate) fn rows_of(&self, run: &RemoteRun, traces: &[Found]) -> Result<Vec<Row<'static>>> {
        let name = format!("mlflow:/runs/{}", run.run_id);
        let origin = Origin::Stream { name, reader: Box::new(Cursor::new(self.with_spans(traces)?)) };
        let mut rows = Vec::new();
        each_row(origin, &Options::default(), |row| {
            rows.push(row.into_owned());
            Ok(())
        })?;
        // A trace that the run made is new in every run, so its id would pair with nothing. Ours have the row's own
        // id in a tag, where `evaluate()` puts a hash.
        for (row, Found { info, .. }) in rows.iter_mut().zip(traces).filter(|(_, found)| found.info.is_made_by(run)) {
            row.id = info.tags.get(ROW_ID).filter(|_| run.tags.contains_key(LOCAL_RUN)).map(Json::of);
        }
        Ok(rows)
    }
}

impl TraceInfo {
    /// Whether `run` made this trace, rather than scored one that was there.
    pub(crate) fn is_made_by(&self, run: &RemoteRun) -> bool {
        self.trace_metadata.get(SOURCE_RUN) == Some(&run.run_id)
    }

    /// Its row and repeat in the run that made it, where that run said.
    pub(crate) fn slot(&self) -> Option<(u32, u32)> {
        let (row, repeat) = self.trace_metadata.get(SLOT)?.split_once('/')?;
        Some((row.parse().ok()?, repeat.parse().ok()?))
    }
}
