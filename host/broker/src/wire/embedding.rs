//! The APIs that turn texts into vectors.

use serde_json::{Value, json};

use super::fields::count;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EmbeddingWire {
    OpenAi,
    /// The same on MLflow's servers, which have the model in the address.
    Deployed,
    Gemini,
    Vertex,
    /// These two are on Bedrock.
    Titan,
    Cohere,
}

impl EmbeddingWire {
    /// The most texts in one request.
    pub fn batch_size(self) -> usize {
        match self {
            Self::Titan | Self::Vertex => 1,
            // So many of the longest vectors fit a reply.
            _ => 64,
        }
    }

    /// Where it has the choice, it asks for an error rather than the vector of a cut text.
    pub fn request(self, model: &str, texts: &[&str]) -> Value {
        match self {
            Self::OpenAi => json!({ "model": model, "input": texts, "encoding_format": "float" }),
            Self::Deployed => json!({ "input": texts }),
            Self::Gemini => {
                let model = format!("models/{}", model.trim_start_matches("models/"));
                let one = |text| json!({ "model": model, "content": { "parts": [{ "text": text }] } });
                json!({ "requests": Value::from_iter(texts.iter().map(one)) })
            }
            Self::Vertex => json!({ "instances": [{ "content": texts[0] }], "parameters": { "autoTruncate": false } }),
            Self::Titan => json!({ "inputText": texts[0] }),
            Self::Cohere => {
                json!({ "texts": texts, "input_type": "search_document", "embedding_types": ["float"], "truncate": "NONE" })
            }
        }
    }

    /// The vectors in `body`, in the order of their texts.
    pub fn vectors(self, body: &Value) -> Option<Vec<Vec<f32>>> {
        let at = |list: &'_ Value, path: &str| -> Option<Vec<Vec<f32>>> {
            list.as_array()?.iter().map(|item| vector(item.pointer(path)?)).collect()
        };
        match self {
            Self::OpenAi | Self::Deployed => {
                let mut items = Vec::from_iter(body["data"].as_array()?);
                items.sort_by_key(|item| item["index"].as_u64());
                items.into_iter().map(|item| vector(&item["embedding"])).collect()
            }
            Self::Gemini => at(&body["embeddings"], "/values"),
            Self::Vertex => at(&body["predictions"], "/embeddings/values"),
            Self::Titan => Some(vec![vector(&body["embedding"])?]),
            Self::Cohere => at(&body["embeddings"]["float"], ""),
        }
    }

    /// The tokens that `body` says were read, or zero.
    pub fn tokens(self, body: &Value) -> u64 {
        let path = match self {
            Self::OpenAi | Self::Deployed => "/usage/prompt_tokens",
            Self::Gemini => "/usageMetadata/promptTokenCount",
            Self::Vertex => "/predictions/0/embeddings/statistics/token_count",
            Self::Titan | Self::Cohere => "/inputTextTokenCount",
        };
        body.pointer(path).map_or(0, count)
    }
}

fn vector(numbers: &Value) -> Option<Vec<f32>> {
    let number = |number: &Value| Some(number.as_f64()? as f32).filter(|number| number.is_finite());
    numbers.as_array().filter(|numbers| !numbers.is_empty())?.iter().map(number).collect()
}
