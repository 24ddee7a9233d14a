use serde::Serialize;

use crate::bindings::data;
use crate::value::to_json;
use crate::{Failure, Result};

/// What an adapter got from the app.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    /// The row's outputs.
    pub outputs: serde_json::Value,
    /// The steps that the app took, as `docs/reference/interface.md` describes them. Each needs only a `name`.
    pub spans: Vec<serde_json::Value>,
    /// In place of `spans`, a whole trace in any format that scorebox reads.
    pub trace: Option<serde_json::Value>,
    /// Says that the outputs are a list of chunks for the host to join, as `docs/reference/interface.md` describes it.
    pub stream: Option<serde_json::Value>,
}

impl Prediction {
    /// Outputs with no spans.
    pub fn new(outputs: impl Into<serde_json::Value>) -> Self {
        Self { outputs: outputs.into(), ..Self::default() }
    }

    /// Adds a step that the app took, such as `json!({ "name": "search", "type": "RETRIEVER", "outputs": documents })`.
    pub fn span(mut self, span: serde_json::Value) -> Self {
        self.spans.push(span);
        self
    }
}

/// What an adapter function may return: text, JSON, a [`Prediction`], or a `Result` of those.
pub trait IntoPrediction {
    /// The prediction of the call.
    fn into_prediction(self) -> Result<Prediction>;
}

impl IntoPrediction for Prediction {
    fn into_prediction(self) -> Result<Prediction> {
        Ok(self)
    }
}

impl IntoPrediction for String {
    fn into_prediction(self) -> Result<Prediction> {
        Ok(Prediction::new(self))
    }
}

impl IntoPrediction for serde_json::Value {
    fn into_prediction(self) -> Result<Prediction> {
        Ok(Prediction::new(self))
    }
}

impl<T: IntoPrediction, E: Into<Failure>> IntoPrediction for Result<T, E> {
    fn into_prediction(self) -> Result<Prediction> {
        self.map_err(Into::into)?.into_prediction()
    }
}

impl From<Prediction> for data::Prediction {
    fn from(Prediction { outputs, spans, trace, stream }: Prediction) -> Self {
        #[derive(Serialize)]
        struct Extra {
            spans: Vec<serde_json::Value>,
            trace: Option<serde_json::Value>,
            stream: Option<serde_json::Value>,
        }

        let has_extra = !spans.is_empty() || trace.is_some() || stream.is_some();
        Self { outputs: outputs.into(), extra: has_extra.then(|| to_json(&Extra { spans, trace, stream })) }
    }
}
