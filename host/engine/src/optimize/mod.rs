//! Prompt optimisation: a model proposes rewrites, each is an ordinary run, and the best is judged on other rows.

mod rewrite;
mod split;

use anyhow::{Context, Result, bail, ensure};
use scorebox_analysis::{Change, Verdict, compare, number};
use scorebox_broker::{CallContext, Client};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Access, Direction, Runtime, Usage};
use scorebox_store::{Manifest, Run};
use serde::Serialize;
use serde_json::Value;
use split::Part;

use crate::run::Settings;
use crate::source::Source;
use crate::{Caller, Engine, Finished, Suite};

const SIGNIFICANCE: f64 = 0.05;

/// What to optimise, and with what effort.
pub struct Goal {
    /// The feedback whose mean should improve; by default the first.
    pub metric: Option<String>,
    /// The model that writes the prompts; by default the judges'.
    pub model: Option<String>,
    /// The most rewrites.
    pub trials: u32,
    /// The most model calls in all: predictions, judges and rewrites.
    pub budget: u64,
    /// The share of the rows that is held out.
    pub held_out: f64,
}

/// What came of an optimisation.
#[derive(Debug, Serialize)]
pub struct Optimization {
    /// The feedback that was optimised.
    pub metric: String,
    /// What the held-out rows say.
    pub gain: Gain,
    /// The winner, if it did better than the original on the held-out rows.
    pub prompt: Option<Value>,
    /// The original, as number 0, and each rewrite, on the selection rows.
    pub trials: Vec<Trial>,
    /// The best rewrite against the original on the held-out rows. There is none if no rewrite led on the others.
    pub held_out: Option<Change>,
    /// The runs of the original and of that rewrite on the held-out rows.
    pub held_out_runs: Vec<String>,
    /// The calls that were paid for.
    pub calls: u64,
}

/// What a rewrite gained on the held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gain {
    /// It did better, by more than chance explains.
    Significant,
    /// It did better, but that may be chance.
    Unproven,
    /// Nothing.
    None,
}

/// One prompt on the selection rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trial {
    /// Its place in the search.
    pub number: u32,
    /// The prompt.
    pub prompt: Value,
    /// Its run.
    pub run_id: Option<String>,
    /// The mean of the metric.
    pub score: Option<f64>,
    /// Why it has no score.
    pub problem: Option<String>,
}

struct Search<'a> {
    engine: &'a Engine,
    /// The suite with its prompt resolved and without what concerns the whole dataset.
    suite: Suite,
    id: String,
    budget: u64,
    spent: u64,
}

impl Engine {
    /// Searches for a better `prompt` for the suite's adapter.
    pub fn optimize(&self, suite: &Suite, goal: &Goal) -> Result<Optimization> {
        ensure!(goal.held_out > 0.0 && goal.held_out < 1.0, "the held-out share must be between 0 and 1");
        let mut adapter =
            suite.predict.clone().context("`optimize` needs a suite with `predict`, such as the `chat` adapter")?;
        self.resolve_prompt(&mut adapter)?;
        let mut original = adapter.config.get("prompt").cloned().unwrap_or_default();
        ensure!(rewrite::editable(&mut original).is_some(), "`{}` has no `prompt` to optimise", adapter.source);
        let writer = self.prompt_writer(suite, goal)?;

        let (id, (source, _)) = (Manifest::starting_now().id, Source::open(self, suite, None)?);
        let folder = self.store.subfolder(&format!("splits/{id}"))?;
        let [selection, held_out] = split::split(&source, &folder, goal.held_out, suite.seed.unwrap_or(0))?;
        let least = (selection.rows + held_out.rows) * 2 * u64::from(suite.repeat.unwrap_or(1)) + 1;
        ensure!(
            goal.budget >= least,
            "one rewrite takes at least {least} calls on these rows; raise --max-calls, or use --sample"
        );
        let suite = Suite {
            predict: Some(adapter),
            map: Default::default(),
            gates: Vec::new(),
            baseline: None,
            limit: None,
            sample: None,
            shard: None,
            ..suite.clone()
        };
        Search { engine: self, suite, id, budget: goal.budget, spent: 0 }.run(
            original,
            goal,
            &writer,
            [selection, held_out],
        )
    }

    fn prompt_writer(&self, suite: &Suite, goal: &Goal) -> Result<Client> {
        let model = goal
            .model
            .clone()
            .or(suite.model.clone())
            .unwrap_or_else(|| scorebox_broker::default_model(&self.setup.environment));
        let settings = Settings::of(suite)?;
        let broker = settings.broker(self, settings.pace(None, false)?, Usage::default());
        broker
            .connect(&Access { model: Some(model), ..Access::default() })
            .context("cannot use the model that writes prompts")
    }
}

impl Search<'_> {
    fn run(
        mut self,
        original: Value,
        goal: &Goal,
        writer: &Client,
        [selection, held_out]: [Part; 2],
    ) -> Result<Optimization> {
        let first = self.evaluate_whole(&original, &selection, "0")?;
        let (metric, direction) = choose_metric(&first.run, goal.metric.as_deref())?;
        let is_better = |new: f64, old: f64| if direction == Direction::Higher { new > old } else { new < old };
        // Enough is kept back to judge the winner and the original on the held-out rows.
        let trial_cost = calls_of(&first, |usage| usage.calls);
        let reserve = 2 * (trial_cost * held_out.rows).div_ceil(selection.rows);

        let score = mean(&first.run, &metric)?;
        let mut trials = vec![Trial {
            number: 0,
            prompt: original,
            run_id: Some(first.summary.run_id.clone()),
            score,
            problem: None,
        }];
        let (mut best, mut best_run) = (0, first.run);
        for number in 1..=goal.trials {
            if self.spent + 1 + trial_cost + reserve > self.budget {
                self.engine
                    .monitor
                    .note(&format!("The budget of {} calls has no room for trial {number}.", self.budget));
                break;
            }
            let request = rewrite::request(&trials[best], &best_run, &metric, direction, &trials)?;
            let mut trial = Trial { number, ..Trial::default() };
            match rewrite::apply(&trials[best].prompt, &self.ask(writer, &request, number)?) {
                Err(problem) => trial.problem = Some(problem.to_string()),
                Ok(prompt) if trials.iter().any(|earlier| earlier.prompt == prompt) => {
                    trial.problem = Some("it was tried before".into())
                }
                Ok(prompt) => {
                    let finished = self.evaluate(&prompt, &selection, &number.to_string(), reserve)?;
                    (trial.prompt, trial.run_id) = (prompt, Some(finished.summary.run_id.clone()));
                    // A prompt must not win by breaking the rows that it would get wrong.
                    trial.problem =
                        (finished.summary.verdict() == Verdict::Incomplete).then(|| "its run has errors".into());
                    trial.score = mean(&finished.run, &metric)?.filter(|_| trial.problem.is_none());
                    if trial.score.zip(trials[best].score).is_some_and(|(new, old)| is_better(new, old)) {
                        (best, best_run) = (trials.len(), finished.run);
                    }
                }
            }
            let outcome =
                trial.problem.clone().or(trial.score.map(|score| format!("{metric} {}", self::number(score))));
            self.engine.monitor.note(&format!("Trial {number}: {}", outcome.unwrap_or_default()));
            trials.push(trial);
        }

        let mut found = Optimization {
            metric,
            gain: Gain::None,
            prompt: None,
            trials,
            held_out: None,
            held_out_runs: Vec::new(),
            calls: 0,
        };
        if best > 0 {
            let before = self.evaluate_whole(&found.trials[0].prompt, &held_out, "held-out-original")?.run;
            let after = self.evaluate_whole(&found.trials[best].prompt, &held_out, "held-out-winner")?.run;
            found.held_out = compare(&before, &after, &[], 0)?.feedback.swap_remove(&found.metric);
            found.held_out_runs = [before, after].map(|run| run.manifest().id.clone()).into();
            if let Some(change) = found.held_out.as_ref().filter(|change| is_better(change.candidate, change.base)) {
                found.gain =
                    if change.p_value.is_some_and(|p| p < SIGNIFICANCE) { Gain::Significant } else { Gain::Unproven };
                found.prompt = Some(found.trials[best].prompt.clone());
            }
        }
        Ok(Optimization { calls: self.spent, ..found })
    }

    /// Runs the suite with `prompt` on `part`, leaving `reserve` calls of the budget.
    fn evaluate(&mut self, prompt: &Value, part: &Part, label: &str, reserve: u64) -> Result<Finished> {
        let mut suite = self.suite.clone();
        suite.data = Some(part.path.to_string_lossy().into_owned());
        suite.name = Some(format!("{}-{label}", suite.name.unwrap_or_else(|| format!("optimize-{}", &self.id[..6]))));
        suite.tags.insert("optimize".into(), self.id.clone());
        suite.max_calls = Some(self.budget.saturating_sub(self.spent + reserve));
        suite.predict.iter_mut().for_each(|adapter| drop(adapter.config.insert("prompt".into(), prompt.clone())));
        let finished = self.engine.run(&suite, Caller::default())?;
        ensure!(!self.engine.monitor.is_stopped(), "stopped; the trials so far are stored as runs");
        if let Some(Err(cause)) = &finished.upload {
            self.engine
                .monitor
                .note(&format!("warning: {cause}; finish with `scorebox sync {}`", finished.summary.run_id));
        }
        self.spent += calls_of(&finished, |usage| usage.calls - usage.cached_calls);
        Ok(finished)
    }

    /// The same for a run without which there is nothing to report.
    fn evaluate_whole(&mut self, prompt: &Value, part: &Part, label: &str) -> Result<Finished> {
        let finished = self.evaluate(prompt, part, label, 0)?;
        if finished.summary.verdict() == Verdict::Incomplete {
            bail!("a run that the search depends on is incomplete:\n\n{}", finished.summary.to_markdown());
        }
        Ok(finished)
    }

    fn ask(&mut self, writer: &Client, request: &str, trial: u32) -> Result<String> {
        let call = writer.begin(CallContext { scope: "optimize".into(), repeat: trial, max_calls: 1, fresh: false });
        let (reply, log) =
            self.engine.runtime()?.block_on(async { (call.chat(request).await, call.finish(true).await) });
        self.spent += log.usage.calls - log.usage.cached_calls;
        reply.context("the model that writes prompts failed")
    }
}

/// The model calls of a run. What a program of the user's calls is unseen, so each of its predictions counts as one.
fn calls_of(finished: &Finished, count: impl Fn(&Usage) -> u64) -> u64 {
    let manifest = finished.run.manifest();
    let is_unseen = manifest.predict.as_ref().is_some_and(|step| step.runtime != Runtime::Sandbox);
    finished.summary.usage.values().map(count).sum::<u64>()
        + u64::from(is_unseen) * finished.summary.rows * u64::from(manifest.repeat)
}

fn choose_metric(run: &Run, wanted: Option<&str>) -> Result<(String, Direction)> {
    let scores = run.scores()?;
    let mut numeric =
        scores.columns.iter().filter(|column| column.entries.iter().any(|entry| entry.number().is_some()));
    let names: Vec<&str> = numeric.clone().map(|column| column.name.as_str()).collect();
    let wanted = wanted.map(|name| name.trim_end_matches("/mean"));
    let column =
        numeric.find(|column| wanted.is_none_or(|name| column.name == name)).with_context(|| match wanted {
            Some(name) => {
                format!("the suite has no feedback `{name}` with numbers or verdicts{}", did_you_mean(name, names))
            }
            None => "no scorer of the suite gives numbers or verdicts to optimise".to_owned(),
        })?;
    let declared = run.manifest().scorers[column.scorer].declared(&column.name);
    Ok((column.name.clone(), declared.map(|declared| declared.direction).unwrap_or_default()))
}

fn mean(run: &Run, metric: &str) -> Result<Option<f64>> {
    let scores = run.scores()?;
    let values: Vec<f64> = scores
        .column(metric)
        .into_iter()
        .flat_map(|column| &column.entries)
        .filter_map(|entry| entry.number())
        .collect();
    Ok((!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64))
}
