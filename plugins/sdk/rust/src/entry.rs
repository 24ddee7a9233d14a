use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value, json};

use crate::{Capabilities, Failure, Feedback, IntoFeedback, Plan, Prediction, Result, Row};

/// A configured scorer. A [`scorer`](macro@crate::scorer) function that returns `impl Scorer` builds one.
///
/// An instance sees a run of consecutive rows and is then replaced, so keep only caches and buffers in it.
pub trait Scorer: 'static {
    /// What it reads and gives.
    fn plan(&self) -> Plan;

    /// Scores one row. An empty list skips the row.
    fn score(&mut self, row: &Row) -> Result<Vec<Feedback>>;

    /// Computes `NAME/corpus` for the feedback `name` from its [`counts`](Feedback::counts), summed over the rows.
    fn total(&self, name: &str, _sums: &[f64]) -> Result<f64> {
        Err(Failure::new(format!("`{name}` has no corpus metric")))
    }

    /// Applies the [custom aggregation](Plan::custom_aggregation) `name` to a feedback's values, in row order.
    fn aggregate(&self, name: &str, _values: &[f64]) -> Result<f64> {
        Err(Failure::new(format!("there is no aggregation `{name}`")))
    }
}

impl Plan {
    /// A scorer with this plan that calls `score` on each row.
    pub fn scorer<T: IntoFeedback>(self, score: impl FnMut(&Row) -> Result<T> + 'static) -> impl Scorer {
        struct Closure<F>(Plan, F);

        impl<T: IntoFeedback, F: FnMut(&Row) -> Result<T> + 'static> Scorer for Closure<F> {
            fn plan(&self) -> Plan {
                self.0.clone()
            }

            fn score(&mut self, row: &Row) -> Result<Vec<Feedback>> {
                (self.1)(row).into_feedback()
            }
        }

        Closure(self, score)
    }
}

/// A configured way to call an app. An [`adapter`](macro@crate::adapter) function that returns `impl Adapter` builds one.
pub trait Adapter: 'static {
    /// What it reads: `inputs`, some of them, and `tags`.
    fn plan(&self) -> Plan {
        Plan::new().may_read("inputs")
    }

    /// Gets the app's outputs for one row.
    fn predict(&mut self, row: &Row) -> Result<Prediction>;
}

/// What the attributes implement, under the function's name, for [`plugin!`](crate::plugin!) to find.
pub trait Export {
    /// The function as an entry of a plugin.
    fn entry() -> Entry;
}

/// The config of an entry that has none.
#[derive(Deserialize, JsonSchema)]
pub struct NoConfig {}

pub(crate) enum Instance {
    Scorer(Box<dyn Scorer>),
    Adapter(Box<dyn Adapter>),
}

/// One scorer or adapter of a plugin.
pub struct Entry {
    pub(crate) name: &'static str,
    kind: &'static str,
    doc: &'static str,
    capabilities: Capabilities,
    selected_by: Option<&'static str>,
    schema: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) configure: Box<dyn Fn(Map<String, Value>) -> Result<Instance>>,
}

impl Entry {
    /// A scorer that `build` makes from its config.
    pub fn scorer<C: DeserializeOwned + JsonSchema + 'static, S: Scorer>(
        name: &'static str,
        doc: &'static str,
        capabilities: Capabilities,
        build: impl Fn(C) -> Result<S> + 'static,
    ) -> Self {
        let configure = Box::new(move |config| Ok(Instance::Scorer(Box::new(build(parse_config(config)?)?))));
        Self { name, kind: "scorer", doc, capabilities, selected_by: None, schema: C::json_schema, configure }
    }

    /// An adapter that `build` makes from its config.
    pub fn adapter<C: DeserializeOwned + JsonSchema + 'static, A: Adapter>(
        name: &'static str,
        doc: &'static str,
        capabilities: Capabilities,
        build: impl Fn(C) -> Result<A> + 'static,
    ) -> Self {
        let configure = Box::new(move |config| Ok(Instance::Adapter(Box::new(build(parse_config(config)?)?))));
        Self { name, kind: "adapter", doc, capabilities, selected_by: None, schema: C::json_schema, configure }
    }

    /// Among built-ins of one name, this one runs when the config has `key = true`.
    pub fn selected_by(self, key: &'static str) -> Self {
        Self { selected_by: Some(key), ..self }
    }

    pub(crate) fn describe(&self) -> Value {
        let mut settings = SchemaSettings::default();
        settings.inline_subschemas = true;
        let mut generator = settings.into_generator();
        let mut config = (self.schema)(&mut generator);
        // The entry's description speaks for its config. Empty `properties` make the host refuse every key.
        config.remove("description");
        config.ensure_object().entry("properties").or_insert(json!({}));
        let recursive_types = generator.take_definitions(false);
        if !recursive_types.is_empty() {
            config.insert("$defs".to_owned(), recursive_types.into());
        }
        let lines: Vec<_> = self.doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        let mut description = json!({
            "name": self.name,
            "kind": self.kind,
            "description": (!lines.is_empty()).then(|| lines.join("\n")),
            "config": config,
            "capabilities": self.capabilities,
        });
        if let Some(key) = self.selected_by {
            description["selected_by"] = key.into();
        }
        description
    }
}

fn parse_config<C: DeserializeOwned>(config: Map<String, Value>) -> Result<C> {
    // Serde's errors do not name the key, so note which one is being read.
    let mut key = None;
    let mut entries = config.into_iter();
    let noted = std::iter::from_fn(|| {
        let entry = entries.next();
        key = entry.as_ref().map(|(name, _)| name.clone());
        entry
    });
    let parsed: serde_json::Result<C> = C::deserialize(MapDeserializer::new(noted));
    parsed.map_err(|error| Failure::new(key.map_or(error.to_string(), |key| format!("`{key}`: {error}"))))
}
