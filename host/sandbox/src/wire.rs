//! The types of `scorebox.wit` as wasmtime copies them.
//!
//! `bindgen!` would demand every export and own every argument. These borrow, so a row is copied only once.

use scorebox_model as model;
use smallvec::SmallVec;
use wasmtime::component::{ComponentType, Lift, Lower};

/// The results of a function that returns `result<T, failure>`.
pub(crate) type Reply<T> = (Result<T, Failure>,);

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub(crate) enum Value<S> {
    #[component(name = "text")]
    Text(S),
    #[component(name = "json")]
    Json(S),
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Field<'a> {
    name: &'a str,
    value: Value<&'a str>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Row<'a> {
    pub inputs: &'a [Field<'a>],
    outputs: Option<Value<&'a str>>,
    expectations: &'a [Field<'a>],
    pub context: &'a [Field<'a>],
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(crate) struct Failure {
    pub code: String,
    pub message: String,
    pub details: Option<String>,
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub(crate) enum Outcome {
    #[component(name = "boolean")]
    Boolean(bool),
    #[component(name = "integer")]
    Integer(i32),
    #[component(name = "number")]
    Number(f64),
    #[component(name = "label")]
    Label(String),
    #[component(name = "json")]
    Json(String),
    #[component(name = "failed")]
    Failed(Failure),
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Feedback {
    name: Option<String>,
    outcome: Outcome,
    rationale: Option<String>,
    extra: Option<String>,
}

/// One row's result in `batch-scoring`.
#[derive(ComponentType, Lift)]
#[component(variant)]
pub(crate) enum Batched {
    #[component(name = "boolean")]
    Boolean(bool),
    #[component(name = "number")]
    Number(f64),
    #[component(name = "feedback")]
    Feedback(Vec<Feedback>),
    #[component(name = "failed")]
    Failed(Failure),
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Prediction {
    pub outputs: Value<String>,
    pub extra: Option<String>,
}

/// Holds the fields of a [`Row`]; on the stack, unless they are many.
pub(crate) type FieldBuffer<'a> = SmallVec<[Field<'a>; 8]>;

impl<'a> Row<'a> {
    pub fn new<'text: 'a>(arguments: &model::Arguments<'text>, buffer: &'a mut FieldBuffer<'text>) -> Self {
        for list in [&arguments.inputs, &arguments.expectations, &arguments.context] {
            for field in list {
                buffer.push(Field { name: field.name, value: field.value.into() });
            }
        }
        let (inputs, rest) = buffer.split_at(arguments.inputs.len());
        let (expectations, context) = rest.split_at(arguments.expectations.len());
        Self { inputs, outputs: arguments.outputs.map(Value::from), expectations, context }
    }
}

impl<'a> From<model::Value<'a>> for Value<&'a str> {
    fn from(value: model::Value<'a>) -> Self {
        match value {
            model::Value::Text(text) => Self::Text(text),
            model::Value::Json(text) => Self::Json(text),
        }
    }
}

impl From<model::Failure> for Failure {
    fn from(model::Failure { code, message, details }: model::Failure) -> Self {
        Self { code, message, details }
    }
}

impl From<Failure> for model::Failure {
    fn from(Failure { code, message, details }: Failure) -> Self {
        Self { code, message, details }
    }
}

impl Feedback {
    /// Converts to the model's type, with `on_failure` for a failed outcome.
    pub fn into_model(self, on_failure: impl FnOnce(Failure) -> model::Failure) -> model::Feedback {
        let outcome = match self.outcome {
            Outcome::Boolean(value) => model::Outcome::Boolean(value),
            Outcome::Integer(value) => model::Outcome::Integer(value),
            Outcome::Number(value) => model::Outcome::Number(value),
            Outcome::Label(value) => model::Outcome::Label(value),
            Outcome::Json(value) => model::Outcome::Json(value),
            Outcome::Failed(failure) => model::Outcome::Failed(Box::new(on_failure(failure))),
        };
        let extra = self.extra.map(model::EncodedExtra::unchecked);
        model::Feedback { name: self.name, outcome, rationale: self.rationale, extra, passed: None }
    }
}

impl Batched {
    /// Converts to the model's types, with `on_failure` for each failure.
    pub fn into_model(
        self,
        mut on_failure: impl FnMut(Failure) -> model::Failure,
    ) -> Result<Vec<model::Feedback>, model::Failure> {
        match self {
            Self::Boolean(value) => Ok(vec![model::Feedback::new(model::Outcome::Boolean(value))]),
            Self::Number(value) => Ok(vec![model::Feedback::new(model::Outcome::Number(value))]),
            Self::Feedback(list) => Ok(list.into_iter().map(|one| one.into_model(&mut on_failure)).collect()),
            Self::Failed(failure) => Err(on_failure(failure)),
        }
    }
}
