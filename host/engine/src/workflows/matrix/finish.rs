//! Finishing the runs of a matrix, on one budget.

use scorebox_analysis::{Ranking, Summary, Verdict, rank};
use scorebox_broker::Broker;
use scorebox_model::Spending;
use scorebox_store::{Run, Status, Writer};
use serde::Serialize;

use crate::engine::Engine;
use crate::error::{Result, ensure};
use crate::execute::{Finished, execute, reopen_folder};
use crate::plan::{self, Caller, Resumption};

/// How a matrix ended.
pub struct FinishedMatrix {
    /// Its id.
    pub id: String,
    /// Each run, in the order of the combinations.
    pub runs: Vec<Finished>,
    /// Those runs, from best to worst.
    pub ranking: Ranking,
}

/// What `run --json` prints for a matrix.
#[derive(Serialize)]
struct MatrixSummary<'a> {
    matrix_id: &'a str,
    verdict: Verdict,
    #[serde(flatten)]
    ranking: &'a Ranking,
    summaries: Vec<&'a Summary>,
}

impl FinishedMatrix {
    /// The worst of its runs'.
    pub fn verdict(&self) -> Verdict {
        self.runs.iter().map(Finished::verdict).max().unwrap_or(Verdict::Passed)
    }

    /// Whether any run is left for `resume`.
    pub fn is_interrupted(&self) -> bool {
        self.runs.iter().any(|run| run.summary.status == Status::Interrupted)
    }

    /// The ranking, and the summary of each run.
    pub fn summary(&self) -> impl Serialize {
        let summaries = self.runs.iter().map(|run| &run.summary).collect();
        MatrixSummary { matrix_id: &self.id, verdict: self.verdict(), ranking: &self.ranking, summaries }
    }

    /// The ranking, and what went wrong in each run.
    pub fn to_markdown(&self) -> String {
        self.ranking.to_markdown_with(&Vec::from_iter(self.runs.iter().map(|run| &run.summary)))
    }
}

/// Makes the calls that the `runs` of one matrix lack.
pub fn resume_matrix(
    engine: &Engine,
    runs: Vec<Run>,
    resumption: &Resumption,
    caller: &Caller,
) -> Result<FinishedMatrix> {
    engine.monitor.repeat_no_note();
    let id = runs.iter().flat_map(|run| &run.manifest().matrix).map(|matrix| matrix.id.clone()).next();
    let id = id.unwrap_or_default();
    let has_rows = runs.iter().all(|run| run.manifest().dataset.rows.is_some());
    ensure!(has_rows, "matrix {id} was stopped before it had stored its rows, and cost nothing; run it again");

    let has_work = |run: &Run| resumption.retry_errors || run.manifest().status != Status::Finished;
    // Holding every lock keeps a second process from spending the same budget.
    let writers = runs.iter().map(|run| has_work(run).then(|| Writer::reopen(run)).transpose());
    let writers = writers.collect::<Result<Vec<_>, _>>()?;
    let mut turns = Turns { engine, caller, runs: &runs, resumption: resumption.clone(), broker: None };
    let mut finished: Vec<Finished> = Vec::new();
    for (place, writer) in writers.into_iter().enumerate() {
        let has_ended = engine.monitor.is_stopped() || finished.iter().any(|run| run.interruption.is_some());
        finished.push(match writer.filter(|_| !has_ended) {
            Some(writer) => turns.finish(place, writer)?,
            None => Finished::as_it_stands(engine, Run::open(runs[place].folder())?)?,
        });
    }
    let ranking = rank(&Vec::from_iter(finished.iter().map(|run| run.run.clone())), &[])?;
    Ok(FinishedMatrix { id, runs: finished, ranking })
}

/// What passes from each run to the next.
struct Turns<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    runs: &'a [Run],
    resumption: Resumption,
    broker: Option<Broker>,
}

impl Turns<'_> {
    fn finish(&mut self, place: usize, mut writer: Writer) -> Result<Finished> {
        let Self { engine, caller, runs, .. } = *self;
        let monitor = &engine.monitor;
        monitor.scoring.count_as(place, runs.len());
        monitor.upload.count_as(place, runs.len());
        if let Some(broker) = &self.broker {
            broker.try_again();
        }
        let mut plan = plan::from_folder(engine, writer.run(), &self.resumption, caller, self.broker.clone())?;
        self.broker.clone_from(&plan.broker);
        // The later runs record the caps that really held for them.
        self.resumption.max_calls = plan.manifest.settings.max_calls;
        self.resumption.max_tokens = plan.manifest.settings.max_tokens;
        plan.spent_elsewhere = self.spent_beside(place)?;
        reopen_folder(engine, &plan, &mut writer)?;
        Ok(execute(engine, plan, writer)?)
    }

    fn spent_beside(&self, place: usize) -> Result<Spending> {
        let mut spent = Spending::default();
        let others = self.runs.iter().enumerate().filter(|(other, _)| *other != place);
        for (_, run) in others.filter(|(_, run)| run.manifest().steps().any(|step| step.access.model.is_some())) {
            spent += run.spending()?;
        }
        Ok(spent)
    }
}
