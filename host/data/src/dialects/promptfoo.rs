//! promptfoo's assertions. Each becomes an expectation named after its type, so that `icontains: tokyo` is never
//! taken for an answer, and the user is told which scorer runs it.

use scorebox_model::{Fields, Json, Row, spelled};

use super::reading::{Form, Reading};
use crate::columns::{Part, Target, base_name, same_name};
use crate::raw::{self, Object};

/// The tag that lists a row's assertions, for a scorer's `when`.
const TAG: &str = "assert";

/// The types that a built-in scorer can run, with that scorer and its settings.
const SCORERS: [(&str, &str, &str); 9] = [
    ("equals", "exact_match", "case_sensitive=true, "),
    ("contains", "contains", "case_sensitive=true, "),
    ("icontains", "contains", ""),
    ("contains_any", "contains", "case_sensitive=true, "),
    ("icontains_any", "contains", ""),
    ("not_contains", "contains", "case_sensitive=true, negate=true, "),
    ("not_icontains", "contains", "negate=true, "),
    ("not_contains_any", "contains", "case_sensitive=true, negate=true, "),
    ("not_icontains_any", "contains", "negate=true, "),
];

/// What a cell may start with. To promptfoo, any other text is the expected output.
const TYPES: &str = "answer-relevance bleu classifier contains context conversation-relevance cost equals eval \
                     factuality file finish-reason fn g-eval gleu grade guardrails icontains is javascript latency \
                     levenshtein llm-rubric max-score meteor model-graded moderation perplexity pi python regex rouge \
                     ruby search-rubric select-best similar starts-with tool-call trace trajectory webhook word-count";

pub struct Assertion {
    /// Its type, with underscores.
    kind: String,
    value: Json<'static>,
}

impl Assertion {
    /// The assertion that a cell's text names, as in `icontains: tokyo`, `similar(0.8): hello` and `is-json`.
    pub fn named_in(text: &str) -> Option<Self> {
        let (head, value) =
            text.trim().split_once(':').map_or((text.trim(), None), |(head, value)| (head, Some(value)));
        let kind = head.split_once('(').map_or(head, |(kind, _)| kind);
        let positive = kind.strip_prefix("not-").unwrap_or(kind);
        let is_of = |family| positive.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
        // Without a value, a single word such as `python` is far more likely an answer.
        let is_plausible = !head.contains(' ') && (value.is_some() || positive.contains('-'));
        if !is_plausible || !TYPES.split(' ').any(is_of) {
            return None;
        }
        let value = match value.map(str::trim) {
            Some(list) if kind.ends_with("-any") || kind.ends_with("-all") => {
                Json::of(&Vec::from_iter(list.split(',').map(str::trim)))
            }
            Some(value) => Json::of(value),
            None => Json::of(&true),
        };
        Some(Self { kind: kind.replace('-', "_"), value })
    }

    /// A cell's text, or an item of a test's `assert`.
    pub fn read(json: &Json<'_>) -> Self {
        let object = Object::parse(json.get()).unwrap_or_default();
        if let Some(kind) = raw::first_string(&object, &["type"]) {
            let value = object.raw("value").map_or_else(|| Json::of(&true), |value| Json::from(value).into_owned());
            return Self { kind: kind.replace(['-', '.'], "_"), value };
        }
        let named = json.as_str().and_then(|text| Self::named_in(&text));
        named.unwrap_or_else(|| Self { kind: "equals".to_owned(), value: json.clone().into_owned() })
    }

    /// Adds it to `row`, and says how it is run.
    pub fn put(self, row: &mut Row<'_>) -> String {
        if matches!(&*self.kind, "llm_rubric" | "grade") {
            append(&mut row.expectations, "guidelines", self.value);
            append(&mut row.tags, TAG, Json::of("llm_rubric"));
            return how_to_run("llm_rubric", "guidelines", Some("expectations_guidelines("));
        }
        let mut name = self.kind.clone();
        for number in 2.. {
            if row.expectations.get(key_of(&name)).is_none() {
                break;
            }
            name = format!("{}_{number}", self.kind);
        }
        let key = key_of(&name);
        row.expectations.set(key.to_owned(), self.value);
        append(&mut row.tags, TAG, Json::of(&name));
        let scorer = SCORERS.iter().find(|(kind, ..)| *kind == self.kind);
        let start =
            scorer.map(|(_, scorer, settings)| format!("{scorer}(name=\"{name}\", reference=\"{key}\", {settings}"));
        how_to_run(&name, key, start.as_deref())
    }
}

fn key_of(name: &str) -> &str {
    if name == "equals" { "expected_response" } else { name }
}

fn append(fields: &mut Fields<'_>, key: &'static str, item: Json<'_>) {
    let mut items: Vec<Json<'_>> = fields.get(key).and_then(|list| list.to().ok()).unwrap_or_default();
    items.push(item);
    let list = Json::of(&items);
    fields.set(key, list);
}

/// What each sentence of [`Assertion::put`] starts with.
pub const NOTE_START: &str = "promptfoo's assertion ";

fn how_to_run(name: &str, key: &str, start_of_spec: Option<&str>) -> String {
    let Some(start) = start_of_spec else {
        return format!("{NOTE_START}`{name}` has no built-in scorer; one of your own finds it in expectations.{key}");
    };
    let spec = format!("{start}when={{\"tags.{TAG}\"=\"{name}\"}})");
    format!("{NOTE_START}`{name}` runs only with {}", spelled!("-s '{spec}'", "the scorer '{spec}'"))
}

/// What any other column of a sheet of tests gives. Nothing if it keeps the meaning that its name has in any sheet.
pub(super) fn variable(column: &str) -> Option<Vec<Reading>> {
    let column = base_name(column);
    let is_ours = |(target, _): (Target, usize)| match target.part {
        Part::Id | Part::Tags | Part::Trace => true,
        Part::Outputs => !same_name(column, "answer"),
        part => column.starts_with(part.name()) && part.is_object(),
    };
    let target = match column.strip_prefix("__metadata:") {
        Some(tag) => Target::new(Part::Tags, Some(tag.trim_end_matches("[]"))),
        None if column.starts_with("__") || Target::of_column(column).is_some_and(is_ours) => return None,
        None => Target::new(Part::Inputs, Some(column)),
    };
    Some(vec![Reading { path: "", target, form: Form::Plain, rank: usize::MAX }])
}
