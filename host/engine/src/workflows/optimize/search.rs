//! The trials on the selection rows, and the judgement of their winner on the held-out rows.

use anyhow::{Context, Result, bail, ensure};
use scorebox_analysis::{Change, Trend, Verdict, number};
use scorebox_broker::{Broker, CallContext, Client};
use scorebox_model::text::excerpt;
use scorebox_model::{Access, RunSettings, Spending, code};
use scorebox_store::Run;
use scorebox_suite::{DataRef, Prompt, PromptRef, RunRequest};
use serde_json::Value;

use super::budget::{Caps, SearchBudget, scaled};
use super::goal::{Gain, Goal, Optimization, Trial};
use super::metric::Metric;
use super::rewrite;
use super::split::Part;
use crate::backend::Subprocess;
use crate::engine::Engine;
use crate::error::Error;
use crate::execute::Finished;
use crate::plan::{self, Caller, Pace, Resolver, with_prompt};
use crate::workflows::run::start;

const NOTHING: Spending = Spending { calls: 0, tokens: 0 };

pub struct Search<'a> {
    pub engine: &'a Engine,
    /// The suite without what concerns the whole dataset.
    pub request: RunRequest,
    pub goal: &'a Goal,
    pub id: String,
    pub selection: &'a Part,
    pub held_out: &'a Part,
    pub budget: SearchBudget,
}

/// A prompt that has run on the selection rows.
#[derive(Clone)]
struct Candidate {
    trial: Trial,
    run: Run,
    /// What its run takes when nothing is cached.
    cost: Spending,
}

impl Search<'_> {
    pub fn run(mut self, template: Value) -> Result<Optimization> {
        let first = self.evaluate_whole(&template, self.selection, "0")?;
        let metric = Metric::choose(&first.run, self.goal.metric.as_deref())?;
        let original = self.candidate(0, template, first, &metric)?;
        let mut trials = vec![original.trial.clone()];
        let mut best = original.clone();
        for number in 1..=self.goal.trials {
            let reserve = self.cost_of_judging(&original, &best);
            let one_rewrite = Spending { calls: 1, tokens: 0 };
            if !self.has_room(one_rewrite + best.cost + reserve, number) {
                break;
            }
            let request = rewrite::request(&best.trial, &best.run, &metric, &trials)?;
            let Some(reply) = self.ask_writer(&request, number, best.cost + reserve)? else { break };
            let trial = match self.new_prompt(&best.trial.prompt, &reply, &trials) {
                Err(problem) => {
                    Trial { number, problem: Some(excerpt(&format!("{problem:#}"), 200)), ..Trial::default() }
                }
                Ok(prompt) => {
                    let finished = self.evaluate(&prompt, self.selection, &number.to_string(), reserve)?;
                    let challenger = self.candidate(number, prompt, finished, &metric)?;
                    self.challenge(&mut best, challenger, &original, &metric)?
                }
            };
            self.announce(&trial, &metric);
            trials.push(trial);
        }

        let mut found = Optimization::without_gain(metric.name.clone(), trials);
        if best.trial.number > 0 {
            self.judge(&original.trial.prompt, &best.trial.prompt, &metric, &mut found)?;
        }
        found.calls = self.budget.spent.calls;
        found.tokens = self.budget.spent.tokens;
        Ok(found)
    }

    /// The prompt in the writer's `reply`. One that the adapter refuses costs a trial, and not the search.
    fn new_prompt(&self, best: &Value, reply: &str, tried: &[Trial]) -> Result<Value> {
        let template = rewrite::apply(best, reply)?;
        ensure!(tried.iter().all(|earlier| earlier.prompt != template), "it was tried before");
        if let Some(adapter) = &self.request.predict {
            let prompt = Prompt { template: template.clone(), version: None };
            Resolver::new(self.engine, &self.request).adapter(&with_prompt(adapter, Some(&prompt)))?;
        }
        Ok(template)
    }

    fn candidate(&self, number: u32, prompt: Value, finished: Finished, metric: &Metric) -> Result<Candidate> {
        let mut trial = Trial { number, prompt, run_id: Some(finished.summary.run_id.clone()), ..Trial::default() };
        // A prompt must not win by breaking the rows that it would get wrong.
        if finished.summary.verdict() == Verdict::Incomplete {
            trial.problem = Some("its run has errors".into());
        } else {
            trial.score = metric.mean(&finished.run)?;
        }
        let mut used = self.unseen_calls(self.selection);
        for usage in finished.summary.usage.values() {
            used += Spending { calls: usage.calls, tokens: usage.input_tokens.saturating_add(usage.output_tokens) };
        }
        // Some servers report no usage, and the budget then estimates it.
        let tokens = used.tokens.max(finished.run.spending()?.tokens);
        Ok(Candidate { trial, run: finished.run, cost: Spending { tokens, ..used } })
    }

    /// Makes `challenger` the `best` if it leads and can be judged. Gives its trial.
    fn challenge(
        &self,
        best: &mut Candidate,
        challenger: Candidate,
        original: &Candidate,
        metric: &Metric,
    ) -> Result<Trial> {
        let mut trial = challenger.trial.clone();
        if trial.score.is_none() || !metric.change(&best.run, &challenger.run)?.as_ref().is_some_and(Change::is_gain) {
            return Ok(trial);
        }
        match self.budget.shortfall(self.cost_of_judging(original, &challenger)) {
            Some(cap) => trial.problem = Some(format!("it leads, but {cap} leave no room for its held-out rows")),
            None => *best = challenger,
        }
        Ok(trial)
    }

    fn cost_of_judging(&self, original: &Candidate, winner: &Candidate) -> Spending {
        let on_held_out = |candidate: &Candidate| scaled(candidate.cost, self.selection.rows, self.held_out.rows);
        on_held_out(original) + on_held_out(winner)
    }

    fn judge(&mut self, original: &Value, winner: &Value, metric: &Metric, found: &mut Optimization) -> Result<()> {
        let before = self.evaluate_whole(original, self.held_out, "held-out-original")?.run;
        let after = self.evaluate_whole(winner, self.held_out, "held-out-winner")?.run;
        found.held_out = metric.change(&before, &after)?;
        found.held_out_runs = vec![before.manifest().id.clone(), after.manifest().id.clone()];
        if let Some(change) = &found.held_out
            && change.is_gain()
        {
            found.gain = if change.verdict == Trend::Better { Gain::Significant } else { Gain::Unproven };
            found.prompt = Some(winner.clone());
        }
        Ok(())
    }

    fn has_room(&self, cost: Spending, trial: u32) -> bool {
        let Some(cap) = self.budget.shortfall(cost) else { return true };
        self.engine.monitor.note(&format!("The budget of {cap} has no room for trial {trial}."));
        false
    }

    fn announce(&self, trial: &Trial, metric: &Metric) {
        let score = trial.score.map(|score| format!("{} {}", metric.name, number(score)));
        let outcome = trial.problem.clone().or(score).unwrap_or_default();
        self.engine.monitor.note(&format!("Trial {}: {outcome}", trial.number));
    }

    /// What a program of the user's calls is unseen, so each of its predictions counts as one call.
    fn unseen_calls(&self, part: &Part) -> Spending {
        let is_program = self.request.predict.iter().any(|app| Subprocess::named(&app.source).is_some());
        let predictions = part.rows * u64::from(self.request.repeat.unwrap_or(1));
        if is_program { Spending { calls: predictions, tokens: 0 } } else { NOTHING }
    }

    /// Runs the suite with `template` on `part`, leaving `reserve` of the budget.
    fn evaluate(&mut self, template: &Value, part: &Part, label: &str, reserve: Spending) -> Result<Finished> {
        let unseen = self.unseen_calls(part);
        let has_room = self.budget.caps(NOTHING).calls >= unseen.calls;
        ensure!(has_room, "too few calls are left to run the app on {} rows; raise --max-calls", part.rows);
        self.budget.spent += unseen;
        let caps = self.budget.caps(reserve);

        let mut request = self.request.clone();
        request.data = Some(DataRef::File(part.path.clone()));
        request.name =
            Some(format!("{}-{label}", request.name.unwrap_or_else(|| format!("optimize-{}", &self.id[..6]))));
        request.tags.insert("optimize".into(), self.id.clone());
        request.settings.max_calls = Some(caps.calls);
        request.settings.max_tokens = caps.tokens;
        request.prompt = Some(PromptRef::Inline(template.clone()));
        let finished = start(self.engine, &request, Caller::default())?;
        ensure!(
            !self.engine.monitor.is_stopped(),
            Error::stopped("in the search; the trials so far are stored as runs")
        );
        if let Some(Err(cause)) = &finished.upload {
            let id = &finished.summary.run_id;
            self.engine.monitor.note(&format!("warning: {cause}; finish with `scorebox sync {id}`"));
        }
        self.budget.spent += finished.run.spending()?;
        Ok(finished)
    }

    /// The same for a run without which there is nothing to report.
    fn evaluate_whole(&mut self, template: &Value, part: &Part, label: &str) -> Result<Finished> {
        let finished = self.evaluate(template, part, label, NOTHING)?;
        if finished.summary.verdict() == Verdict::Incomplete {
            bail!("a run that the search depends on is incomplete:\n\n{}", finished.summary.to_markdown());
        }
        Ok(finished)
    }

    /// The writer's reply, unless it cannot be paid for without touching `reserve`.
    fn ask_writer(&mut self, request: &str, trial: u32, reserve: Spending) -> Result<Option<String>> {
        let (broker, writer) = connect_writer(self.engine, &self.request, self.goal, self.budget.caps(reserve))?;
        let call = writer.begin(CallContext { scope: "optimize".into(), repeat: trial, max_calls: 1, fresh: false });
        let reply = scorebox_http::runtime()?.block_on(call.chat(request));
        self.budget.spent += broker.spent();
        match reply {
            Err(failure) if failure.code == code::BUDGET_EXHAUSTED => {
                self.engine.monitor.note(&format!("Trial {trial} was not written: {}", failure.message));
                Ok(None)
            }
            reply => reply.map(Some).context("the model that writes prompts failed"),
        }
    }
}

/// The model that writes prompts, and the broker that counts what it spends.
pub fn connect_writer(engine: &Engine, request: &RunRequest, goal: &Goal, caps: Caps) -> Result<(Broker, Client)> {
    let named = goal.model.clone().or(request.model.clone());
    let model = named.unwrap_or_else(|| scorebox_broker::default_model(&engine.setup.environment));
    let settings = RunSettings { max_calls: Some(caps.calls), max_tokens: caps.tokens, ..request.settings.clone() };
    let broker = plan::broker(engine, &settings, Pace::new(None, &settings)?);
    let access = Access { model: Some(model), ..Access::default() };
    let writer = broker.connect(&access).context("cannot use the model that writes prompts")?;
    Ok((broker, writer))
}
