//! The settings of the built-in judges, under MLflow's names.

use scorebox_sdk::schemars::JsonSchema;
use scorebox_sdk::serde::de::DeserializeOwned;
use scorebox_sdk::{Capabilities, Entry, Failure, Result, config};

use crate::rubric::{self, Gives, Rubric};
use crate::schema;

/// What a judge's settings do to its rubric.
pub trait Settings: DeserializeOwned + JsonSchema + 'static {
    fn apply(self, rubric: &mut Rubric) -> Result<()>;
}

/// The judge that `file` defines. Every instance lists all entries, so the file is read only when it is configured.
pub fn entry<S: Settings>(name: &'static str, file: &'static str) -> Entry {
    let about = rubric::header(file, "about").unwrap_or_default();
    Entry::scorer(name, about, Capabilities { llm: true, ..Capabilities::default() }, move |settings: S| {
        let mut rubric = Rubric::parse(file)?;
        settings.apply(&mut rubric)?;
        Ok(rubric)
    })
}

#[config]
#[derive(PartialEq)]
pub enum ModelApi {
    Default,
    ChatCompletions,
    Decisions,
}

#[config]
pub struct Plain {
    /// With `decisions`, the provider's decision API picks the verdict, and gives no rationale.
    model_api: Option<ModelApi>,
}

impl Settings for Plain {
    fn apply(self, rubric: &mut Rubric) -> Result<()> {
        rubric.needs_decision_api = self.model_api == Some(ModelApi::Decisions);
        let has_choices = match &rubric.gives {
            Gives::Value(schema) => schema::choices(schema).is_some(),
            Gives::Share => false,
            Gives::Precision | Gives::Ranking => true,
        };
        if rubric.needs_decision_api && !has_choices {
            return Err(Failure::new(
                "`model_api`: a decision model only picks true or false, or one of 2 to 255 labels; \
                 remove it, or give a judge of your own such a `feedback_value_type`",
            ));
        }
        Ok(())
    }
}

#[config]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Rules {
    One(String),
    Several(Vec<String>),
}

#[config]
pub struct Guidelines {
    /// A rule, or a list of rules, in plain words.
    guidelines: Rules,
    #[serde(flatten)]
    plain: Plain,
}

impl Settings for Guidelines {
    fn apply(self, rubric: &mut Rubric) -> Result<()> {
        rubric.guidelines = match self.guidelines {
            Rules::One(rule) => vec![rule],
            Rules::Several(rules) => rules,
        };
        if rubric.guidelines.iter().all(|rule| rule.trim().is_empty()) {
            return Err(Failure::new("`guidelines` is empty; give at least one rule"));
        }
        self.plain.apply(rubric)
    }
}

#[config]
pub struct Preference {
    /// What makes one answer better than another, in your own words.
    instructions: Option<String>,
    #[serde(flatten)]
    plain: Plain,
}

impl Settings for Preference {
    fn apply(self, rubric: &mut Rubric) -> Result<()> {
        if let Some(instructions) = self.instructions {
            rubric.task +=
                &format!("\n\nWhere these instructions differ on what is better, they decide:\n{instructions}");
        }
        self.plain.apply(rubric)
    }
}

#[config]
pub struct ToolCalls {
    /// Compare with `expected_tool_calls` exactly, without a model.
    #[serde(default)]
    should_exact_match: bool,
    /// The calls must also come in the right order.
    #[serde(default)]
    should_consider_ordering: bool,
    #[serde(flatten)]
    plain: Plain,
}

impl Settings for ToolCalls {
    fn apply(self, rubric: &mut Rubric) -> Result<()> {
        if self.should_exact_match {
            return Err(Failure::new(
                "exact matching needs no judge; use the built-in `tool_call_correctness` by name",
            ));
        }
        rubric.task += match self.should_consider_ordering {
            true => {
                "\n\nOrder matters: the calls must come in the expected order, or in one that makes sense if none is given."
            }
            false => "\n\nThe order of the calls does not matter.",
        };
        self.plain.apply(rubric)
    }
}
