//! Reading people's labels, and putting them on one scale with a scorer's.

use indexmap::IndexSet;
use scorebox_model::text::did_you_mean;
use scorebox_model::{Fields, Outcome, Row, spelled};
use scorebox_store::{Column, EntryValue, Run, ScoreEntry};
use serde_json::Value;

use crate::Error;
use crate::markdown::quoted;

/// For each row of `run`, its value of `field`: `expectations.NAME`, `tags.NAME`, `inputs.NAME`, or a name alone.
pub fn field_labels(run: &Run, field: &str) -> Result<Vec<Option<Value>>, Error> {
    let index = run.index()?;
    let mut reader = index.reader()?;
    let mut labels = Vec::with_capacity(index.rows());
    let mut seen = IndexSet::new();
    for place in 0..index.rows() {
        let row = reader.row(place)?;
        let label = groups(&row).into_iter().find_map(|(group, fields)| {
            fields.get(field.strip_prefix(group).unwrap_or(field)).filter(|label| !label.is_null())
        });
        labels.push(label.and_then(|label| label.to().ok()));
        if place < 100 {
            seen.extend(
                groups(&row)
                    .into_iter()
                    .flat_map(|(group, fields)| fields.iter().map(move |(name, _)| format!("{group}{name}"))),
            );
        }
    }
    if labels.iter().all(Option::is_none) {
        let name = field.rsplit('.').next().unwrap_or(field);
        let hint = did_you_mean(name, seen.iter().filter_map(|known| Some(known.split_once('.')?.1)));
        return Err(Error::Calibration(format!(
            "no row has the field `{field}` (known: {}). A column is kept by running with \
             `{map}`, and MLflow's human assessments are `mlflow:{name}`{hint}",
            quoted(&seen),
            map = spelled!("--map expectations.{name}=COLUMN", "map={{\"expectations.{name}\": \"COLUMN\"}}")
        )));
    }
    Ok(labels)
}

fn groups<'r, 'a>(row: &'r Row<'a>) -> [(&'static str, &'r Fields<'a>); 3] {
    [("expectations.", &row.expectations), ("tags.", &row.tags), ("inputs.", &row.inputs)]
}

/// What a person or a scorer said of a row, however it was spelt.
#[derive(Clone, Debug, PartialEq)]
pub enum Rating {
    Verdict(bool),
    Number(f64),
    Label(String),
}

impl Rating {
    /// CSV cells are text, so text may hold a number or a boolean. A blank cell holds nothing.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let verdict = text.parse().ok().or_else(|| Outcome::Label(text.clone()).verdict());
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        verdict.map(Self::Verdict).or(number.map(Self::Number)).or((!text.is_empty()).then_some(Self::Label(text)))
    }

    pub fn of_person(label: &Value) -> Option<Self> {
        label.as_str().map_or_else(|| Self::parse(&label.to_string()), Self::parse)
    }

    pub fn of_scorer(column: &Column, entry: &ScoreEntry) -> Option<Self> {
        match entry.value() {
            EntryValue::Verdict(verdict) => Some(Self::Verdict(verdict)),
            EntryValue::Number(number) => Some(Self::Number(number)),
            EntryValue::Label(label) => Self::parse(&column.labels[label]),
            EntryValue::Json | EntryValue::Error => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Verdict(verdict) => Some(f64::from(*verdict)),
            Self::Number(number) => Some(*number),
            Self::Label(_) => None,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.number().is_some_and(|number| number.fract() == 0.0)
    }

    /// A verdict, or the 1 or 0 that stands for one.
    pub fn verdict(&self) -> Option<bool> {
        self.number().filter(|number| [0.0, 1.0].contains(number)).map(|number| number == 1.0)
    }

    pub fn text(&self) -> String {
        match self {
            Self::Verdict(verdict) => if *verdict { "yes" } else { "no" }.to_owned(),
            Self::Number(number) => (number + 0.0).to_string(),
            Self::Label(label) => label.clone(),
        }
    }
}
