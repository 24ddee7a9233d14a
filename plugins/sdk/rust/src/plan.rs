use serde::Serialize;

/// What a configured scorer reads and gives. The host copies in the fields named here and nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Plan {
    needs: Vec<Need>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<&'static str>,
    feedback: Vec<FeedbackPlan>,
    dynamic: bool,
    aggregations: Option<Vec<String>>,
    custom_aggregations: Vec<String>,
    capabilities: Option<Capabilities>,
    warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Need {
    field: String,
    required: bool,
}

impl Plan {
    /// Reads nothing, and gives one feedback under the scorer's name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `field`. A row without it gets `MISSING_FIELD`, and the scorer is not called.
    ///
    /// Asking for `turns` or `session` makes each call cover a whole conversation.
    pub fn needs(self, field: &str) -> Self {
        self.with_need(field, true)
    }

    /// Reads `field` where the row has it.
    pub fn may_read(self, field: &str) -> Self {
        self.with_need(field, false)
    }

    fn with_need(mut self, field: &str, required: bool) -> Self {
        if matches!(field, "turns" | "session") {
            self.scope = Some("session");
        }
        self.needs.push(Need { field: field.to_owned(), required });
        self
    }

    /// Declares one feedback.
    pub fn gives(mut self, feedback: FeedbackPlan) -> Self {
        self.feedback.push(feedback);
        self
    }

    /// Allows feedback under names that are not declared.
    pub fn dynamic(self) -> Self {
        Self { dynamic: true, ..self }
    }

    /// Replaces the default aggregation, `mean`, with some of `min`, `max`, `mean`, `median`, `variance` and `p90`.
    pub fn aggregations(self, names: &[&str]) -> Self {
        Self { aggregations: Some(names.iter().copied().map(String::from).collect()), ..self }
    }

    /// Adds an aggregation that [`Scorer::aggregate`](crate::Scorer::aggregate) computes.
    pub fn custom_aggregation(mut self, name: &str) -> Self {
        self.custom_aggregations.push(name.to_owned());
        self
    }

    /// Says what this config needs, in place of what the entry asks for in general.
    pub fn capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities: Some(capabilities), ..self }
    }

    /// Shows the user a sentence before the run.
    pub fn warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }
}

/// One feedback that a scorer declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FeedbackPlan {
    name: Option<String>,
    min: Option<f64>,
    max: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    direction: Option<&'static str>,
    corpus: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<&'static str>,
}

impl FeedbackPlan {
    /// The feedback under the scorer's own name.
    pub fn new() -> Self {
        Self::default()
    }

    /// A feedback with a name of its own.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    /// Makes a smaller value an error.
    pub fn min(self, min: impl Into<f64>) -> Self {
        Self { min: Some(min.into()), ..self }
    }

    /// Makes a greater value an error.
    pub fn max(self, max: impl Into<f64>) -> Self {
        Self { max: Some(max.into()), ..self }
    }

    /// Counts a rise as a regression, as for latency.
    pub fn lower_is_better(self) -> Self {
        Self { direction: Some("lower"), ..self }
    }

    /// What its numbers count, such as `ms`, for reports.
    pub fn unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Adds the metric `NAME/corpus`, which [`Scorer::total`](crate::Scorer::total) computes.
    pub fn corpus(self) -> Self {
        Self { corpus: true, ..self }
    }
}

/// What an entry asks for. It gets only what the user grants as well.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Capabilities {
    /// It calls [`chat`](crate::host::chat), or delegates to a judge.
    pub llm: bool,
    /// Its model gives [vectors](crate::host::embed), so the judges' model will not do, and the user must name one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub embeds: bool,
    /// The models that its delegated judges name.
    pub models: Vec<String>,
    /// The origins that it calls with [`fetch`](crate::host::fetch); `*` leaves the choice to the user.
    pub http: Vec<String>,
    /// It reads folders that the user grants, which takes a build for `wasm32-wasip2`.
    pub read: bool,
    /// The SQLite file that it hands to [code](crate::code); or, ending in `/`, the folder of such files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
    /// The language of the code that it runs, whose runtime is then made ready before the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<crate::code::Language>,
}
