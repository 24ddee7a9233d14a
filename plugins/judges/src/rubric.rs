//! What a judge is: a few header lines, a blank line, and its task in words.

use scorebox_sdk::serde::de::{DeserializeOwned, IntoDeserializer, value};
use scorebox_sdk::{Result, config};
use serde_json::Value;

use crate::material::Part;
use crate::schema::one_of;

/// What one question to the model is about.
#[config]
#[derive(Clone, Copy, PartialEq)]
pub enum Each {
    /// The row, or the conversation.
    Row,
    /// A retriever span.
    Retrieval,
    /// A retrieved document.
    Document,
    /// A turn, shown with those before it. All must pass.
    Turn,
}

/// How verdicts become feedback.
#[derive(PartialEq)]
pub enum Gives {
    /// As they are. They must fit this JSON Schema.
    Value(Value),
    /// The share of a list of claims that are supported.
    Share,
    /// Yes or no for each document, and the share of yeses.
    Precision,
    /// The average precision of the documents' order.
    Ranking,
}

pub struct Rubric {
    pub task: String,
    pub shows: Vec<Part>,
    pub each: Each,
    pub gives: Gives,
    /// Whether equal text, or two numbers, settle it without the model.
    pub equality_decides: bool,
    pub guidelines: Vec<String>,
    /// What MLflow records as the `guideline` of a judge that the user wrote.
    pub instructions: Option<String>,
    pub rationale_first: bool,
    pub needs_decision_api: bool,
}

/// The value of the header line `key: value`.
pub fn header<'a>(file: &'a str, key: &str) -> Option<&'a str> {
    file.lines().take_while(|line| !line.is_empty()).find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
}

impl Rubric {
    /// One question about the whole row.
    pub fn new(task: String, shows: Vec<Part>, gives: Gives) -> Self {
        Self {
            task,
            shows,
            each: Each::Row,
            gives,
            equality_decides: false,
            guidelines: Vec::new(),
            instructions: None,
            rationale_first: true,
            needs_decision_api: false,
        }
    }

    pub fn parse(file: &str) -> Result<Self> {
        fn variant<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
            T::deserialize(name.into_deserializer())
        }
        let task: Vec<&str> = file.lines().skip_while(|line| !line.is_empty()).skip(1).collect();
        let shows = header(file, "shows").unwrap_or_default().split(", ").map(variant).collect::<Result<_, _>>()?;
        let gives = match header(file, "gives").unwrap_or("yes, no") {
            "share" => Gives::Share,
            "precision" => Gives::Precision,
            "ranking" => Gives::Ranking,
            labels => Gives::Value(one_of(labels.split(", "))),
        };
        Ok(Self {
            each: variant(header(file, "each").unwrap_or("row"))?,
            equality_decides: header(file, "shortcut") == Some("equality"),
            ..Self::new(task.join("\n"), shows, gives)
        })
    }
}
