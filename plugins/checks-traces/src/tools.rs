//! Scorers that compare the tools that the app called with the expected ones.

use std::collections::HashMap;

use common::{Json, Reference, canonical, excerpt, zero_to_one};
use scorebox_sdk::{Failure, Feedback, Plan, Result, Row, Scorer, config, scorer};
use serde::Deserialize;

/// A tool call without its result, which may be large.
#[derive(Deserialize)]
struct Call {
    name: String,
    arguments: Option<Json>,
}

impl Call {
    fn new(name: &str, arguments: Option<Json>) -> Self {
        Self { name: canonical(name).into_owned(), arguments }
    }

    /// The name with the arguments, in a form that equal calls share.
    fn signature(&self) -> String {
        match &self.arguments {
            Some(arguments) => format!("{}({arguments})", self.name),
            None => format!("{}({{}})", self.name),
        }
    }

    /// How much of `call` this expected call is about: its arguments count only if some are expected.
    fn view(&self, call: &Call) -> String {
        if self.arguments.is_some() { call.signature() } else { call.name.clone() }
    }
}

fn expected_tool_calls() -> Reference {
    Reference::new("expected_tool_calls")
}

fn expected_calls(reference: &Reference, row: &Row) -> Result<Vec<Call>> {
    let call = |item: &Json| match item.get("name").unwrap_or(item) {
        Json::Text(name) => Some(Call::new(name, item.get("arguments").cloned())),
        _ => None,
    };
    let calls: Option<Vec<Call>> = reference.structured(row)?.items().iter().map(call).collect();
    calls.ok_or_else(|| reference.must_be("a list of tool names, or of objects with `name` and perhaps `arguments`"))
}

#[config]
#[derive(Clone, Copy, Default)]
enum Mode {
    #[default]
    Exact,
    InOrder,
    AnyOrder,
    Includes,
}

/// Why `made` does not match `expected`, if it does not.
fn mismatch(made: &[Call], expected: &[Call], mode: Mode) -> Option<String> {
    let absent = match mode {
        Mode::Exact | Mode::AnyOrder if made.len() != expected.len() => {
            return Some(format!("Expected the calls [{}], found [{}].", list(expected), list(made)));
        }
        Mode::Exact => {
            let views = expected.iter().zip(made).map(|(wanted, call)| (wanted.view(wanted), wanted.view(call)));
            let (index, (wanted, found)) = views.enumerate().find(|(_, (wanted, found))| wanted != found)?;
            return Some(format!("Call {} should be {}, but is {}.", index + 1, excerpt(&wanted), excerpt(&found)));
        }
        Mode::InOrder => {
            let mut later = made.iter();
            expected.iter().find(|wanted| !later.any(|call| call.name == wanted.name))?
        }
        Mode::AnyOrder | Mode::Includes => first_unpaired(made, expected)?,
    };
    Some(format!("A call of {} is missing from [{}].", excerpt(&absent.view(absent)), list(made)))
}

/// The calls with whatever arguments they have. Each is cut by itself, so that a long one hides no other.
fn list(calls: &[Call]) -> String {
    const SHOWN: usize = 20;
    let mut shown = Vec::from_iter(calls.iter().take(SHOWN).map(|call| excerpt(&call.view(call))));
    if calls.len() > SHOWN {
        shown.push(format!("and {} more", calls.len() - SHOWN));
    }
    shown.join(", ")
}

/// The first expected call that no call of its own is left for. Each takes a name, and some a signature as well.
fn first_unpaired<'a>(made: &[Call], expected: &'a [Call]) -> Option<&'a Call> {
    let mut left = HashMap::<String, usize>::new();
    let has_arguments = expected.iter().any(|wanted| wanted.arguments.is_some());
    for call in made {
        for key in [Some(call.name.clone()), has_arguments.then(|| call.signature())].into_iter().flatten() {
            *left.entry(key).or_default() += 1;
        }
    }
    let mut take = |key: &str| left.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    expected.iter().find(|wanted| !(take(&wanted.name) && (wanted.arguments.is_none() || take(&wanted.signature()))))
}

#[config]
pub struct SequenceConfig {
    /// The tools that every row should call, in place of the reference.
    tools: Option<Vec<String>>,
    /// The field with the expected calls.
    #[serde(default = "expected_tool_calls")]
    reference: Reference,
    /// `exact`: these and no others, in order. `in_order`: other calls may come between. `any_order`: these and no
    /// others. `includes`: at least these.
    #[serde(default)]
    mode: Mode,
}

/// True when the app called the expected tools. Only names are compared, and an empty list expects no call.
#[scorer]
pub fn tool_sequence(config: SequenceConfig) -> Result<impl Scorer> {
    #[derive(Deserialize)]
    struct Name {
        name: String,
    }

    let plan =
        if config.tools.is_some() { Plan::new().needs("tool_calls") } else { config.reference.plan("tool_calls") };
    Ok(zero_to_one(plan).scorer(move |row| {
        let made: Vec<_> =
            row.get::<Vec<Name>>("tool_calls")?.into_iter().map(|call| Call::new(&call.name, None)).collect();
        let expected: Vec<_> = match &config.tools {
            Some(tools) => tools.iter().map(|name| Call::new(name, None)).collect(),
            None => {
                expected_calls(&config.reference, row)?.into_iter().map(|call| Call::new(&call.name, None)).collect()
            }
        };
        let problem = mismatch(&made, &expected, config.mode);
        Ok(problem.map_or(Feedback::new(true), |problem| Feedback::new(false).rationale(problem)))
    }))
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct CorrectnessConfig {
    /// Compare with the expected calls exactly. Without it, the judge of the same name runs instead.
    should_exact_match: bool,
    /// The calls must also come in the expected order.
    should_consider_ordering: bool,
}

/// `yes` when the tool calls are those in `expected_tool_calls`, as MLflow's exact `ToolCallCorrectness`.
///
/// Each expected call has a `name`, and `arguments` if they are to be compared. Key order is ignored, but `1` is not
/// `1.0`. A call that is expected twice must be made twice, and an empty list expects no call.
#[scorer(selected_by = "should_exact_match")]
pub fn tool_call_correctness(config: CorrectnessConfig) -> Result<impl Scorer> {
    if !config.should_exact_match {
        return Err(Failure::new("without a model, `should_exact_match` must be true"));
    }
    let mode = if config.should_consider_ordering { Mode::Exact } else { Mode::AnyOrder };
    let reference = expected_tool_calls();
    Ok(zero_to_one(reference.plan("tool_calls")).scorer(move |row| {
        let made: Vec<Call> = row.get("tool_calls")?;
        let made: Vec<_> = made.into_iter().map(|call| Call::new(&call.name, call.arguments)).collect();
        let rationale = mismatch(&made, &expected_calls(&reference, row)?, mode);
        Ok(rationale.map_or(Feedback::new("yes"), |rationale| Feedback::new("no").rationale(rationale)))
    }))
}
