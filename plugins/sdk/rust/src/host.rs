//! What a plugin may ask of the host: a model's reply, vectors, an HTTP request or a built-in scorer.
//!
//! Each fails with `DENIED` unless the entry asked for the capability and the user granted it.
//! Outside the sandbox there is no host, and a test supplies the replies through [`fake`].

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Failure, Feedback, Outcome, Result};

/// Calls the model that the user chose, with a [`Chat`] or the same as JSON.
///
/// The same request twice in one call is a retry, and gets a new reply.
pub fn chat(request: &impl Serialize) -> Result<Reply> {
    call("chat", request, crate::bindings::scorebox::eval::host::chat)
}

/// Gets a vector for each text from the model that the user chose.
pub fn embed(texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    let request = Texts { texts: texts.iter().map(|text| (*text).to_owned()).collect() };
    call("embed", &request, crate::bindings::scorebox::eval::host::embed).map(|reply: Vectors| reply.embeddings)
}

#[derive(Serialize, Deserialize)]
struct Texts {
    texts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Vectors {
    embeddings: Vec<Vec<f32>>,
}

/// Sends one HTTP request. Any status is a response, and redirects are not followed.
pub fn fetch(request: &Request) -> Result<Response> {
    call("fetch", request, crate::bindings::scorebox::eval::host::fetch)
}

/// Runs a built-in scorer: `json!({ "use": "safety", "config": {}, "row": { "outputs": "…" } })`.
pub fn delegate(request: &Value) -> Result<Vec<Feedback>> {
    #[derive(Deserialize)]
    struct Delegated {
        name: Option<String>,
        #[serde(default)]
        value: Value,
        rationale: Option<String>,
        error: Option<Failure>,
        metadata: Option<Value>,
    }

    let replies: Vec<Delegated> = call("delegate", request, crate::bindings::scorebox::eval::host::delegate)?;
    let feedback = replies.into_iter().map(|Delegated { name, value, rationale, error, metadata }| {
        let outcome = error.map_or_else(|| value.into(), Outcome::Failed);
        metadata.into_iter().fold(Feedback { name, outcome, rationale, extra: None }, Feedback::metadata)
    });
    Ok(feedback.collect())
}

pub(crate) type Import = fn(&str) -> Result<String, crate::bindings::data::Failure>;

#[cfg(target_arch = "wasm32")]
pub(crate) fn call<T: DeserializeOwned>(_name: &str, request: &impl Serialize, import: Import) -> Result<T> {
    let reply = import(&serde_json::to_string(request)?).map_err(|failure| Failure {
        code: failure.code,
        message: failure.message,
        details: failure.details,
    })?;
    Ok(serde_json::from_str(&reply)?)
}

#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn call<T: DeserializeOwned>(name: &str, request: &impl Serialize, _import: Import) -> Result<T> {
    Ok(serde_json::from_value(fake::call(name, serde_json::to_value(request)?)?)?)
}

/// A request to a model. The user's `inference_params` win over the settings here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chat {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The JSON Schema that the reply should follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_schema: Option<Value>,
    /// The sampling temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The most tokens in the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// The probability mass to sample from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// Texts that end the reply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    /// The functions that the model may ask for, each as `{ "name", "description", "parameters" }`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Value>,
    /// `auto`, `none`, `required` or the name of the tool to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<String>,
    /// The same question for a decision model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
}

/// A question for a model that writes no text, but picks one of the choices for the last message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// What to decide.
    pub instructions: String,
    /// The verdicts, or `true` and `false`.
    pub choices: Vec<Value>,
    /// Whether to ask so even where the model can chat.
    pub required: bool,
}

/// What a decision model picked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decided {
    /// One of the choices.
    pub choice: Value,
    /// How sure it was, under MLflow's names.
    pub metadata: serde_json::Map<String, Value>,
}

impl Chat {
    /// A request with the model's default settings.
    pub fn new(messages: impl Into<Vec<Message>>) -> Self {
        Self { messages: messages.into(), ..Self::default() }
    }
}

/// One message of a [`Chat`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// Its text.
    pub content: String,
    /// The images of a user's message, as `data:` URLs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// The calls that the model asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    /// The call whose result this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

impl Message {
    /// Instructions to the model.
    pub fn system(content: impl Into<String>) -> Self {
        Self::new("system", content)
    }

    /// What the model is asked.
    pub fn user(content: impl Into<String>) -> Self {
        Self::new("user", content)
    }

    /// What the model said earlier.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self::new("assistant", content)
    }

    /// The result of `call`.
    pub fn tool(call: &ToolRequest, content: impl Into<String>) -> Self {
        Self { tool_call_id: Some(call.id.clone()), ..Self::new("tool", content) }
    }

    fn new(role: &str, content: impl Into<String>) -> Self {
        Self { role: role.to_owned(), content: content.into(), ..Self::default() }
    }
}

/// A call of a tool that the model asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolRequest {
    /// What its result refers to.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object, or the model's text if that is not JSON.
    pub arguments: Value,
    /// What the provider wants back with the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

/// A model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Its text.
    pub content: String,
    /// The calls that it asks for.
    #[serde(default)]
    pub tool_calls: Vec<ToolRequest>,
    /// `stop`, `length` or `filtered`.
    pub finish_reason: String,
    /// The tokens that it took, where the provider said.
    pub usage: Option<crate::trace::Usage>,
    /// The answer to the request's `decision`, if a decision model gave it.
    pub decision: Option<Decided>,
}

impl Reply {
    /// A complete reply, for [`fake::chat`].
    pub fn new(content: impl Into<String>) -> Self {
        Self {
            content: content.into(),
            tool_calls: Vec::new(),
            finish_reason: "stop".to_owned(),
            usage: None,
            decision: None,
        }
    }

    /// The reply as the next message of its conversation.
    pub fn message(&self) -> Message {
        Message { tool_calls: self.tool_calls.clone(), ..Message::assistant(&self.content) }
    }
}

/// An HTTP request. The host adds the user's secrets to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// An address on a granted origin.
    pub url: String,
    /// Such as `GET`.
    pub method: String,
    /// Its headers.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

impl Request {
    /// A `GET`.
    pub fn get(url: impl Into<String>) -> Self {
        Self { url: url.into(), method: "GET".to_owned(), headers: BTreeMap::new(), body: None }
    }

    /// A `POST` of JSON.
    pub fn post_json(url: impl Into<String>, body: &Value) -> Self {
        let headers = BTreeMap::from([("content-type".to_owned(), "application/json".to_owned())]);
        Self { url: url.into(), method: "POST".to_owned(), headers, body: Some(body.to_string()) }
    }
}

/// An HTTP response.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Its headers.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    pub body: String,
    /// For each part of the body, how many lines it ended, and after how many milliseconds it came.
    pub arrivals: Vec<(usize, f64)>,
}

/// Stands in for the host in native tests. A fake lasts for the thread that set it, which is one test.
#[cfg(not(target_arch = "wasm32"))]
pub mod fake {
    use std::cell::RefCell;

    use super::{
        BTreeMap, Chat, DeserializeOwned, Failure, Reply, Request, Response, Result, Serialize, Texts, Value, Vectors,
    };

    type Fake = Box<dyn FnMut(Value) -> Result<Value>>;

    thread_local! {
        static FAKES: RefCell<BTreeMap<&'static str, Fake>> = RefCell::default();
    }

    /// Answers [`chat`](super::chat).
    pub fn chat(answer: impl FnMut(Chat) -> Result<Reply> + 'static) {
        install("chat", answer);
    }

    /// Answers [`embed`](super::embed) with a vector for each text.
    pub fn embed(mut answer: impl FnMut(Vec<String>) -> Result<Vec<Vec<f32>>> + 'static) {
        install("embed", move |Texts { texts }| Ok(Vectors { embeddings: answer(texts)? }));
    }

    /// Answers [`fetch`](super::fetch).
    pub fn fetch(answer: impl FnMut(Request) -> Result<Response> + 'static) {
        install("fetch", answer);
    }

    /// Answers [`delegate`](super::delegate) with a list such as `json!([{ "name": "safety", "value": "yes" }])`.
    pub fn delegate(answer: impl FnMut(Value) -> Result<Value> + 'static) {
        install("delegate", answer);
    }

    /// Answers the requests of [`code`](crate::code), as `docs/reference/interface.md` gives them.
    pub fn run_code(answer: impl FnMut(Value) -> Result<Value> + 'static) {
        install("run_code", answer);
    }

    fn install<Q: DeserializeOwned, A: Serialize>(
        name: &'static str,
        mut answer: impl FnMut(Q) -> Result<A> + 'static,
    ) {
        let fake = move |request| Ok(serde_json::to_value(answer(serde_json::from_value(request)?)?)?);
        FAKES.with_borrow_mut(|fakes| fakes.insert(name, Box::new(fake)));
    }

    pub(super) fn call(name: &str, request: Value) -> Result<Value> {
        FAKES.with_borrow_mut(|fakes| match fakes.get_mut(name) {
            Some(fake) => fake(request),
            None => Err(Failure::with_code("DENIED", format!("outside the sandbox, call `host::fake::{name}` first"))),
        })
    }
}
