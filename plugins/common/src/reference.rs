//! Where a scorer finds the ground truth of a row: an expectation's name, or a path such as `inputs.source.text`.

use std::borrow::Cow;

use scorebox_sdk::{Failure, FieldPath, IntoFeedback, Plan, Result, Row, Scorer, Value, config, path};
use serde_json::value::RawValue;

use crate::document::Json;
use crate::whole_number;

/// The field with the ground truth.
#[config]
#[derive(Clone)]
#[serde(from = "String", into = "String")]
pub struct Reference {
    /// As the user wrote it.
    name: String,
    place: FieldPath,
    /// Whether `5.0` stays `5.0` beside the answer `5`.
    is_verbatim: bool,
}

/// The config of a scorer that has no other setting.
#[config]
#[derive(Default)]
#[serde(default)]
pub struct ReferenceConfig {
    /// The field with the ground truth.
    pub reference: Reference,
}

impl Default for Reference {
    fn default() -> Self {
        Self::new("expected_response")
    }
}

impl From<String> for Reference {
    fn from(name: String) -> Self {
        let written = path::without_root(&name);
        let place = match path::split_first(written) {
            ("expectations" | "inputs", rest) if rest.starts_with('.') => FieldPath::new(written),
            ("tags" | "outputs", _) => FieldPath::new(written),
            _ => FieldPath::new(&format!("expectations.{written}")),
        };
        Self { name, place, is_verbatim: false }
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.name
    }
}

impl Reference {
    /// The default of a scorer that reads another field than `expected_response`.
    pub fn new(name: &str) -> Self {
        name.to_owned().into()
    }

    /// With `is_verbatim`, whole numbers are not respelt, as a mode that copies another tool requires.
    pub fn verbatim_if(self, is_verbatim: bool) -> Self {
        Self { is_verbatim, ..self }
    }

    /// A plan that reads `subject`, such as `answer`, and the reference.
    pub fn plan(&self, subject: &str) -> Plan {
        self.place.plan(Plan::new().needs(subject))
    }

    /// A scorer that hands `compare` the answer and its one or more references.
    pub fn scorer<T: IntoFeedback>(
        self,
        declare: impl FnOnce(Plan) -> Plan,
        mut compare: impl FnMut(&str, &[Cow<str>]) -> T + 'static,
    ) -> impl Scorer {
        declare(self.plan("answer")).scorer(move |row| {
            let answer = row.text("answer")?;
            self.with_texts(row, answer, |references| compare(answer, references))
        })
    }

    /// Calls `then` with the reference as text, or with each item of a list. There is at least one.
    ///
    /// A whole number is spelt as `answer` spells it.
    #[inline]
    pub fn with_texts<'a, T>(&self, row: &'a Row, answer: &'a str, then: impl FnOnce(&[Cow<str>]) -> T) -> Result<T> {
        let (one, several);
        let texts = match self.place.find(row)? {
            Value::Text(text) if whole_number::integer_of(text).is_none() => {
                one = [Cow::Borrowed(text)];
                &one[..]
            }
            _ => {
                several = self.respelt_texts(row, answer)?;
                &several
            }
        };
        Ok(then(texts))
    }

    fn respelt_texts<'a>(&self, row: &'a Row, answer: &'a str) -> Result<Vec<Cow<'a, str>>> {
        let mut texts = self.texts(row)?;
        if !self.is_verbatim {
            for text in &mut texts {
                if let Some(spelling) = whole_number::spelling_in(answer, text) {
                    *text = Cow::Borrowed(spelling);
                }
            }
        }
        Ok(texts)
    }

    fn texts<'a>(&self, row: &'a Row) -> Result<Vec<Cow<'a, str>>> {
        let json = match self.find(row)? {
            Value::Text(text) => return Ok(vec![Cow::Borrowed(text)]),
            Value::Json(json) => json,
        };
        // Raw values keep a number's digits as they were written.
        let items: Vec<&RawValue> =
            if json.starts_with('[') { serde_json::from_str(json)? } else { vec![serde_json::from_str(json)?] };
        if items.is_empty() {
            return Err(Failure::missing(format!("`{}` is an empty list", self.name)));
        }
        let text = |json: &'a str| match json.as_bytes()[0] {
            b'"' => Ok(Cow::Owned(serde_json::from_str(json)?)),
            b'{' | b'[' | b'n' => Err(self.must_be("text, a number or a list of those")),
            _ => Ok(Cow::Borrowed(json)),
        };
        items.iter().map(|item| text(item.get())).collect()
    }

    /// The reference as JSON. Text is parsed where it can be, as that is how a spreadsheet holds a list or an object.
    pub fn structured(&self, row: &Row) -> Result<Json> {
        let text = match self.find(row)? {
            Value::Text(text) => Cow::Borrowed(text),
            Value::Json(json) if json.starts_with('"') => Cow::Owned(serde_json::from_str(json)?),
            Value::Json(json) => return Ok(Json::parse(json)?),
        };
        Ok(Json::parse(&text).unwrap_or_else(|_| Json::text(&text)))
    }

    /// The error for a reference that has not this `shape`.
    pub fn must_be(&self, shape: &str) -> Failure {
        Failure::new(format!("`{}` must be {shape}; or set `reference` to another field", self.name))
    }

    /// The reference as it came.
    pub fn find<'a>(&self, row: &'a Row) -> Result<Value<'a>> {
        match self.place.find(row)? {
            Value::Json("null") => Err(Failure::missing(format!("the row has no `{}`", self.name))),
            found => Ok(found),
        }
    }
}
