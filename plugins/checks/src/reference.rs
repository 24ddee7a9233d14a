//! Where a scorer finds the ground truth of a row: an expectation's name, or a path such as `inputs.source.text`.

use std::borrow::Cow;

use scorebox_sdk::{Failure, IntoFeedback, Plan, Result, Row, Scorer, Value, config};

/// The field with the ground truth.
#[config]
#[derive(Clone)]
#[serde(from = "String", into = "String")]
pub struct Reference {
    /// As the user wrote it.
    name: String,
    /// The part that the host copies in.
    field: String,
    /// The JSON pointer into that part, or nothing.
    pointer: String,
}

/// The config of a scorer that has no other setting.
#[config]
#[derive(Default)]
#[serde(default)]
pub struct ReferenceConfig {
    pub reference: Reference,
}

impl Default for Reference {
    fn default() -> Self {
        Self::new("expected_response")
    }
}

impl From<String> for Reference {
    fn from(name: String) -> Self {
        let keys: Vec<_> = name.split('.').collect();
        let (field, inner) = match &keys[..] {
            [root @ ("expectations" | "inputs"), key, inner @ ..] => (format!("{root}.{key}"), inner),
            [root @ ("tags" | "outputs"), inner @ ..] => (root.to_string(), inner),
            _ => (format!("expectations.{}", keys[0]), &keys[1..]),
        };
        let pointer = inner.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
        Self { name, field, pointer }
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.name
    }
}

impl Reference {
    pub fn new(name: &str) -> Self {
        name.to_owned().into()
    }

    /// A plan that reads `subject`, such as `answer`, and the reference.
    pub fn plan(&self, subject: &str) -> Plan {
        Plan::new().needs(subject).needs(&self.field)
    }

    /// A scorer that hands `compare` the answer and its one or more references.
    pub fn scorer<T: IntoFeedback>(
        self,
        declare: impl FnOnce(Plan) -> Plan,
        mut compare: impl FnMut(&str, &[Cow<str>]) -> T + 'static,
    ) -> impl Scorer {
        declare(self.plan("answer")).scorer(move |row| {
            let answer = row.text("answer")?;
            self.with_texts(row, |references| compare(answer, references))
        })
    }

    /// Calls `then` with the reference as text, or with each item of a list. There is at least one.
    #[inline]
    pub fn with_texts<T>(&self, row: &Row, then: impl FnOnce(&[Cow<str>]) -> T) -> Result<T> {
        let (one, several);
        let texts = match row.value(&self.field)? {
            Value::Text(text) if self.pointer.is_empty() => {
                one = [Cow::Borrowed(text)];
                &one[..]
            }
            _ => {
                several = self.texts(row)?;
                &several
            }
        };
        Ok(then(texts))
    }

    fn texts<'a>(&self, row: &'a Row) -> Result<Vec<Cow<'a, str>>> {
        let json = match row.value(&self.field)? {
            Value::Json(json) if self.pointer.is_empty() => Cow::Borrowed(json),
            _ => Cow::Owned(self.json(row)?.to_string()),
        };
        // Raw values keep a number's digits as they were written.
        let items: Vec<&serde_json::value::RawValue> =
            if json.starts_with('[') { serde_json::from_str(&json)? } else { vec![serde_json::from_str(&json)?] };
        if items.is_empty() {
            return Err(Failure::missing(format!("`{}` is an empty list", self.name)));
        }
        let text = |json: &str| match json.as_bytes()[0] {
            b'"' => Ok(Cow::Owned(serde_json::from_str(json)?)),
            b'{' | b'[' | b'n' => Err(self.must_be("text, a number or a list of those")),
            _ => Ok(Cow::Owned(json.to_owned())),
        };
        items.iter().map(|item| text(item.get())).collect()
    }

    /// The reference as JSON. Text is parsed where it can be, as that is how a spreadsheet holds a list or an object.
    pub fn structured(&self, row: &Row) -> Result<serde_json::Value> {
        Ok(match self.json(row)? {
            serde_json::Value::String(text) => serde_json::from_str(&text).unwrap_or(text.into()),
            other => other,
        })
    }

    pub fn must_be(&self, shape: &str) -> Failure {
        Failure::new(format!("`{}` must be {shape}; or set `reference` to another field", self.name))
    }

    fn json(&self, row: &Row) -> Result<serde_json::Value> {
        let mut whole: serde_json::Value = row.get(&self.field)?;
        let found = whole.pointer_mut(&self.pointer).map(serde_json::Value::take).filter(|found| !found.is_null());
        found.ok_or_else(|| Failure::missing(format!("the row has no `{}`", self.name)))
    }
}
