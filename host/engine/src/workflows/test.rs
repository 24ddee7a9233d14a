//! `scorebox test`: an author's cases, and what every scorer must get right.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use indexmap::IndexMap;
use scorebox_data::{OwnedArguments, SessionView, View};
use scorebox_model::text::excerpt;
use scorebox_model::{Entry, Failure, Fields, Isolation, Json, Kind, Limits, Object, Row, Scope, code};
use scorebox_store::{Call, Slot};
use scorebox_suite::{RunRequest, Spec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::{Attempt, PureInstance, Runner, refusal};
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};
use crate::plan::{self, Pace, Resolver};

/// A long reply of a model, on which a scorer that hits a limit would lose real rows.
const LONG_ANSWER_BYTES: usize = 10_000;
/// Far beyond a model's replies. Sound scorers, such as an edit distance, hit a limit on it.
const HUGE_ANSWER_BYTES: usize = 1_000_000;

/// What `test` found.
#[derive(Debug, Default, Serialize)]
pub struct TestReport {
    /// Each case and conformance check.
    pub checks: Vec<Check>,
    /// For each scorer, the most that one call used, other than that on the 1 MB answer.
    pub usage: IndexMap<String, Peak>,
}

/// One case or conformance check.
#[derive(Debug, Serialize)]
pub struct Check {
    /// The scorer.
    pub scorer: String,
    /// What was tried.
    pub check: String,
    /// What went wrong, if anything.
    pub problem: Option<String>,
    /// What the author should know, though the check passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// The most that a scorer used, beside what it may use.
#[derive(Debug, Default, Serialize)]
pub struct Peak {
    /// The fuel of the call that came closest to its allowance.
    pub fuel: u64,
    /// That allowance.
    pub fuel_limit: u64,
    /// Its memory, in bytes.
    pub memory: u64,
    /// The limit on that.
    pub memory_limit: u64,
}

/// The keys of a case that are not its row's.
#[derive(Deserialize)]
struct Expectation {
    scorer: Option<String>,
    #[serde(default)]
    config: Object,
    #[serde(default)]
    expect: Value,
    expect_error: Option<String>,
}

struct Case<'a> {
    line: usize,
    /// One row, or the turns of a conversation.
    rows: Vec<Row<'a>>,
    expected: Expectation,
}

/// Runs `cases`, or the `cases.jsonl` beside the plugin, and the conformance checks. `request` has the grants and limits.
pub fn test_plugin(engine: &Engine, spec: &Spec, cases: Option<&Path>, request: &RunRequest) -> Result<TestReport> {
    let resolver = Resolver { compiles_projects: true, ..Resolver::new(engine, request) };
    let offer = resolver.offer(spec, Kind::Scorer)?;
    let is_chosen =
        |entry: &&Entry| entry.kind == Kind::Scorer && spec.entry.as_ref().is_none_or(|name| entry.name == *name);
    let entries: Vec<&Entry> = offer.entries.iter().map(|(entry, _)| entry).filter(is_chosen).collect();
    ensure!(!entries.is_empty(), "{} has no scorer to test", spec.label());
    let path = cases.map(Path::to_owned).or_else(|| cases_beside(spec));
    let text = path.as_ref().map(fs_err::read_to_string).transpose()?.unwrap_or_default();
    let place = |line: usize| format!("{}, line {line}", path.as_deref().unwrap_or(Path::new("")).display());
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(|(_, line)| !line.trim().is_empty());
    let cases = lines
        .map(|(line, text)| Case::parse(line, text).with_context(|| place(line)))
        .collect::<anyhow::Result<Vec<_>>>()?;
    for case in &cases {
        match &case.expected.scorer {
            Some(name) if offer.entries.iter().any(|(entry, _)| entry.name == *name) => {}
            None if entries.len() == 1 => {}
            _ => bail!(
                "{}: `scorer` must be one of {}",
                place(case.line),
                entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    let mut report = TestReport::default();
    let broker = plan::broker(engine, &request.settings, Pace::new(None, &request.settings)?);
    for entry in entries {
        let runner_with = |config: &Object| -> anyhow::Result<Runner> {
            let config = spec.config.clone().into_iter().chain(config.clone()).collect();
            let runner = resolver
                .steps(&Spec { entry: Some(entry.name.clone()), config, ..spec.clone() }, &offer, Kind::Scorer)?
                .remove(0);
            plan::connect(&broker, runner)
        };
        let mut trial = Trial { report: &mut report, scorer: &entry.name };
        let own_cases: Vec<&Case<'_>> =
            cases.iter().filter(|case| case.expected.scorer.as_ref().is_none_or(|name| *name == entry.name)).collect();
        for case in &own_cases {
            let call = runner_with(&case.expected.config).and_then(|runner| trial.score_alone(runner, &case.rows));
            trial.note(
                &format!("case on line {}", case.line),
                call.and_then(|call| case.expected.check(&entry.name, &call)),
            );
        }
        let runner = runner_with(own_cases.first().map_or(&Object::new(), |case| &case.expected.config));
        trial.note("describes and configures itself", runner.as_ref().map(drop).map_err(|cause| anyhow!("{cause:#}")));
        // The remaining checks would cost money, and their results are not the plugin's alone.
        if let Some(runner) = runner.ok().filter(|runner| runner.step.is_pure()) {
            trial.conform(&runner, &own_cases);
        }
    }
    Ok(report)
}

fn cases_beside(spec: &Spec) -> Option<PathBuf> {
    let path = spec.folder.join(&spec.source);
    let folder = if path.is_dir() { &path } else { path.parent().filter(|_| path.is_file())? };
    Some(folder.join("cases.jsonl")).filter(|cases| cases.is_file())
}

impl<'a> Case<'a> {
    fn parse(line: usize, text: &'a str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Conversation<'a> {
            #[serde(borrow)]
            turns: Option<Vec<Row<'a>>>,
        }
        let keys: Fields<'_> = serde_json::from_str(text)?;
        ensure!(
            keys.get("expect").or(keys.get("expect_error")).is_some(),
            "a case needs `expect` or `expect_error` beside its row, as in {{\"outputs\": \"Paris\", \"expect\": true}}; \
             if this file is a dataset, name the cases with --cases"
        );
        let turns = serde_json::from_str::<Conversation<'_>>(text)?.turns;
        Ok(Self {
            line,
            rows: turns.map_or_else(|| Row::parse(text).map(|row| vec![row]), Ok)?,
            expected: serde_json::from_str(text)?,
        })
    }
}

impl Expectation {
    fn check(&self, scorer: &str, call: &Call) -> anyhow::Result<()> {
        match (call.failure(), &self.expect_error) {
            (Some(failure), Some(code)) if failure.code == *code => return Ok(()),
            (Some(failure), _) => return Err(refusal(failure.clone())),
            (None, Some(code)) => bail!("expected the error {code}, but there was none"),
            (None, None) => {}
        }
        let value_of = |feedback: &scorebox_model::Feedback| {
            feedback.outcome.to_json().and_then(|json| json.to().ok()).unwrap_or(Value::Null)
        };
        let given: Object = call
            .feedback()
            .iter()
            .map(|one| (one.name.clone().unwrap_or_else(|| scorer.to_owned()), value_of(one)))
            .collect();
        let by_name = |expected: &Object| {
            expected.iter().all(|(name, value)| given.get(name).is_some_and(|given| is_close(value, given)))
        };
        let matches = match (&self.expect, call.feedback()) {
            (Value::Null, feedback) => feedback.is_empty(),
            (expected, [only]) if is_close(expected, &value_of(only)) => true,
            (expected, _) => expected.as_object().is_some_and(|expected| !expected.is_empty() && by_name(expected)),
        };
        ensure!(matches, "expected {}, but got {}", self.expect, excerpt(&Value::Object(given).to_string(), 300));
        Ok(())
    }
}

fn is_close(expected: &Value, given: &Value) -> bool {
    expected
        .as_f64()
        .zip(given.as_f64())
        .map_or(expected == given, |(expected, given)| (expected - given).abs() <= 1e-6)
}

/// The checks of one scorer.
struct Trial<'a> {
    report: &'a mut TestReport,
    scorer: &'a str,
}

impl Trial<'_> {
    fn note(&mut self, check: &str, outcome: anyhow::Result<()>) {
        let problem = outcome.err().map(|cause| format!("{cause:#}"));
        self.report.checks.push(Check {
            scorer: self.scorer.to_owned(),
            check: check.to_owned(),
            problem,
            warning: None,
        });
    }

    fn score_alone(&mut self, runner: Runner, rows: &[Row<'_>]) -> anyhow::Result<Call> {
        if runner.step.is_pure() {
            return Ok(self.score(&runner, &mut None, rows));
        }
        let arguments = select(&runner, rows).map_err(refusal)?;
        let turn = tokio::sync::Semaphore::new(1);
        Ok(scorebox_http::runtime()?.block_on(runner.score(arguments, Attempt::default(), Slot::at(0, 1), &turn)))
    }

    fn score(&mut self, runner: &Runner, instance: &mut Option<Box<dyn PureInstance>>, rows: &[Row<'_>]) -> Call {
        let mut measure = || {
            let arguments = select(runner, rows)?;
            let usable = instance.take().filter(|instance| !instance.is_spent());
            let instance = instance.insert(usable.map_or_else(|| runner.open(Attempt::default(), Slot::at(0, 1)), Ok)?);
            let result = instance.score(0, &arguments.borrow());
            let peak = self.report.usage.entry(self.scorer.to_owned()).or_default();
            peak.raise(instance.as_ref(), &runner.step.limits, arguments.borrow().size());
            result
        };
        runner.settle(measure())
    }

    /// A crash is a fault of the scorer. A limit is the sandbox at work, and in a run it would cost only that row.
    fn try_huge_answer(&mut self, runner: &Runner, rows: &[Row<'_>]) {
        // Kept out of the usage, which would otherwise say nothing about ordinary rows.
        let mut aside = TestReport::default();
        let call = Trial { report: &mut aside, scorer: self.scorer }.score(runner, &mut None, rows);
        let mut check = Check {
            scorer: self.scorer.to_owned(),
            check: "survives a 1 MB answer".to_owned(),
            problem: None,
            warning: None,
        };
        match call.failure() {
            Some(failure) if failure.is_limit() => {
                check.warning = Some(format!("such a row would be an error: {failure}"))
            }
            Some(failure) if failure.code == code::TRAP => {
                check.problem = Some(format!("{:#}", refusal(failure.clone())))
            }
            _ => {}
        }
        self.report.checks.push(check);
    }

    fn conform(&mut self, runner: &Runner, cases: &[&Case<'_>]) {
        let sample = |text: &str| {
            let mut row = cases.first().and_then(|case| case.rows.first()).cloned().unwrap_or_default();
            row.outputs = Some(Json::of(text));
            for (fields, key) in [(&mut row.inputs, "question"), (&mut row.expectations, "expected_response")] {
                if fields.is_empty() {
                    fields.set(key, Json::of("a few words"));
                }
            }
            vec![row]
        };
        let extremes = [
            ("an empty row", vec![Row::default()]),
            ("an empty answer", sample("")),
            ("a 10 KB answer", sample(&prose(LONG_ANSWER_BYTES))),
        ];
        for (what, rows) in &extremes {
            // It may say that it cannot score such a row, but it must not crash or run away.
            let call = self.score(runner, &mut None, rows);
            let crash = call.failure().filter(|failure| failure.is_limit() || failure.code == code::TRAP);
            self.note(&format!("survives {what}"), crash.map_or(Ok(()), |failure| Err(refusal(failure.clone()))));
        }
        self.try_huge_answer(runner, &sample(&prose(HUGE_ANSWER_BYTES)));

        if runner.step.isolation == Isolation::Run {
            return;
        }
        let plain = [sample("a few words"), sample("other words")];
        let all: Vec<&[Row<'_>]> =
            cases.iter().map(|case| &case.rows[..]).chain(plain.iter().map(Vec::as_slice)).collect();
        let alone: Vec<Call> = all.iter().map(|rows| self.score(runner, &mut None, rows)).collect();
        let mut shared = None;
        let values = |call: &Call| {
            call.feedback().iter().map(|one| one.outcome.to_json().map(Json::into_owned)).collect::<Vec<_>>()
        };
        let mut twice = all.iter().zip(&alone).cycle().take(2 * all.len());
        let differs = twice.any(|(rows, alone)| values(&self.score(runner, &mut shared, rows)) != values(alone));
        let problem = "a row's value depends on the rows before it; keep no state between calls, and seed any randomness from the row";
        self.note("carries no state between rows", if differs { Err(anyhow!(problem)) } else { Ok(()) });
    }
}

/// Paragraphs of about `bytes` in all. On one endless line, even `.*word.*` would take quadratic time.
fn prose(bytes: usize) -> String {
    let paragraph = "Zwölf Boxkämpfer jagen 1,024 quick foxes. ".repeat(8) + "That is all.\n\n";
    paragraph.repeat(bytes / paragraph.len())
}

fn select(runner: &Runner, rows: &[Row<'_>]) -> Result<OwnedArguments, Failure> {
    match (runner.step.plan.scope, rows) {
        (Scope::Row, [row]) => Ok(OwnedArguments::from(&View::new(row, None).arguments(&runner.selector)?)),
        (Scope::Row, _) => Err(Failure::new(code::MISSING_FIELD, "`turns` is for multi-turn scorers")),
        (Scope::Session, _) => Ok(OwnedArguments::from(&SessionView::new(rows, None).arguments(&runner.selector)?)),
    }
}

impl Peak {
    fn raise(&mut self, instance: &dyn PureInstance, limits: &Limits, argument_bytes: usize) {
        let (fuel, memory) = instance.usage();
        let limit = limits.fuel_for(argument_bytes);
        if u128::from(fuel) * u128::from(self.fuel_limit) >= u128::from(self.fuel) * u128::from(limit) {
            self.fuel = fuel;
            self.fuel_limit = limit;
        }
        self.memory = self.memory.max(memory);
        self.memory_limit = limits.memory_bytes;
    }
}
