//! A server as the app.

use std::collections::BTreeMap;

use scorebox_sdk::host::{self, Request, Response};
use scorebox_sdk::{Adapter, Capabilities, Failure, Plan, Prediction, Result, Row, adapter, config, path, template};
use serde_json::{Value, json};

use crate::stream;
use crate::template::{Syntax, Template};

/// The host can keep a key out of replies and files only if it adds the key itself.
const CREDENTIAL_ENDINGS: [&str; 6] = ["authorization", "api-key", "apikey", "token", "secret", "cookie"];

#[config]
pub struct Config {
    /// The address. Its path and query may have `{{ variables }}`.
    url: String,
    /// By default `POST`.
    method: Option<String>,
    /// Headers, which may have variables. Credentials go in `secrets` instead.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// A table or text with `{{ variables }}`. By default the inputs as JSON, and nothing for `GET`.
    body: Option<Value>,
    /// The path to the outputs in the reply, such as `choices.0.text`, or to the text in each event of a stream.
    answer: Option<String>,
    /// The path to a list of spans in the reply.
    spans: Option<String>,
    /// The path to a whole trace in the reply.
    trace: Option<String>,
}

struct Server {
    origin: String,
    url: Template,
    method: String,
    headers: Vec<(String, Template)>,
    body: Option<Template>,
    answer: Option<String>,
    spans: Option<String>,
    trace: Option<String>,
}

/// Sends each row's inputs to a URL, and takes the outputs from the reply.
#[adapter]
pub fn http(config: Config) -> Result<impl Adapter> {
    let Config { url, method, headers, body, answer, spans, trace } = config;
    let host_start = url.find("://").ok_or_else(|| Failure::new("`url` must begin with http:// or https://"))? + 3;
    let origin = &url[..url[host_start..].find(['/', '?', '#']).map_or(url.len(), |end| host_start + end)];
    if origin.contains("{{") {
        return Err(Failure::new("`url` has a variable in its host; a row may fill the path and the query only"));
    }
    if spans.is_some() && trace.is_some() {
        return Err(Failure::new("give `spans` or `trace`, not both"));
    }
    let mut headers = BTreeMap::from_iter(headers.into_iter().map(|(name, value)| (name.to_lowercase(), value)));
    let is_credential = |name: &str| CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending));
    if let Some((name, _)) = headers.iter().find(|(name, value)| is_credential(name) && !value.contains("{{")) {
        return Err(Failure::new(format!(
            "`headers` has the credential `{name}`, which belongs in a variable; \
             write secrets = [{{ header = \"{name}\", env = \"APP_KEY\", prefix = \"Bearer \" }}], with or without the prefix"
        )));
    }
    let method = method.map_or("POST".to_owned(), |method| method.to_uppercase());
    let body = body.or((method != "GET").then(|| "{{inputs}}".into()));
    let body = body.map(|body| body_template(body, &mut headers)).transpose()?;
    let headers = headers.into_iter().map(|(name, value)| (name, Template::new(&value, Syntax::Text))).collect();
    Ok(Server {
        origin: origin.to_owned(),
        url: Template::new(&url, Syntax::Url),
        method,
        headers,
        body,
        answer,
        spans,
        trace,
    })
}

/// The content type decides how values are escaped, and is filled in where the user left it out.
fn body_template(body: Value, headers: &mut BTreeMap<String, String>) -> Result<Template> {
    let text = body.as_str().map_or_else(|| as_json_template(&body), String::from);
    let by_look =
        if text.trim_start().starts_with(['{', '[']) { "application/json" } else { "text/plain; charset=utf-8" };
    let syntax = match headers.entry("content-type".to_owned()).or_insert(by_look.to_owned()).to_lowercase() {
        kind if kind.contains("json") => Syntax::Json,
        _ if !body.is_string() => {
            return Err(Failure::new("a `body` that is a table is sent as JSON; write any other as text"));
        }
        kind if kind.contains("x-www-form-urlencoded") => Syntax::Url,
        kind if kind.starts_with("text/plain") => Syntax::Text,
        kind => {
            return Err(Failure::new(format!(
                "values cannot be escaped for `{kind}`; send JSON, a form or text/plain"
            )));
        }
    };
    let template = Template::new(&text, syntax);
    if syntax == Syntax::Json {
        let invalid =
            |error| Failure::new(format!("`body` is not JSON: {error}; for text, set the content-type text/plain"));
        serde_json::from_str::<Value>(&template.sample("null")).map_err(invalid)?;
    }
    Ok(template)
}

/// A table as JSON text in which a string that is one variable has lost its quotes, and so keeps the input's type.
fn as_json_template(body: &Value) -> String {
    match body {
        Value::String(text) if is_one_variable(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(as_json_template).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let members = members.iter().map(|(name, value)| format!("{}:{}", json!(name), as_json_template(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

fn is_one_variable(text: &str) -> bool {
    template::variables(text).any(|variable| variable.span == (0..text.len()))
}

impl Adapter for Server {
    fn plan(&self) -> Plan {
        let plan =
            Plan::new().capabilities(Capabilities { http: vec![self.origin.clone()], ..Capabilities::default() });
        let templates = self.headers.iter().map(|(_, value)| value).chain([&self.url]).chain(&self.body);
        templates.fold(plan, |plan, template| template.plan(plan))
    }

    fn predict(&mut self, row: &Row) -> Result<Prediction> {
        let url = self.url.render(row)?;
        // No escape keeps these from moving up the path.
        if url.split(['?', '#']).next().unwrap_or_default().split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Failure::new(
                "the URL's path would have `.` or `..` as a segment; pass that input in the query",
            ));
        }
        let headers = self.headers.iter().map(|(name, value)| Ok((name.clone(), value.render(row)?)));
        let body = self.body.as_ref().map(|body| body.render(row)).transpose()?;
        let request = Request { url, method: self.method.clone(), headers: headers.collect::<Result<_>>()?, body };
        let response = host::fetch(&request)?;
        self.read(&response).map_err(|problem| {
            Failure::with_code("PROVIDER_ERROR", format!("{} {problem}", self.origin)).details(response.body)
        })
    }
}

impl Server {
    fn read(&self, response: &Response) -> Result<Prediction, String> {
        let Response { status, headers, body, .. } = response;
        let start = || String::from_iter(body.trim().chars().take(200));
        match (status, headers.get("location")) {
            (200..300, _) if body.trim().is_empty() => return Err(format!("answered {status} with no body")),
            (200..300, _) => {}
            (300..400, Some(location)) => {
                return Err(format!("redirects to {location}; give the final address as `url`"));
            }
            _ => return Err(format!("answered {status}: {}", start())),
        }
        if let Some(chunks) = stream::chunks(response, self.answer.as_deref()) {
            if self.spans.is_some() || self.trace.is_some() {
                return Err("sent a stream, from which `spans` and `trace` are not read; leave them out".to_owned());
            }
            return Ok(chunks);
        }
        let parsed = serde_json::from_str::<Value>(body);
        if [&self.answer, &self.spans, &self.trace].iter().all(|path| path.is_none()) {
            let is_json = headers.get("content-type").is_some_and(|kind| kind.contains("json"));
            match &parsed {
                Ok(Value::Object(_) | Value::Array(_)) => {}
                _ if is_json => {}
                _ => return Ok(Prediction::new(body.as_str())),
            }
        }
        let reply = parsed.map_err(|_| format!("sent something other than JSON: {}", start()))?;
        // Beside an error, what lies at `answer` is a placeholder, unless the error is what the user asks about.
        let reads_beside_error = self.answer.as_deref().is_some_and(|path| !path.contains("error"));
        if reads_beside_error && is_an_error(&reply["error"]) {
            return Err(format!("answered with an error: {}", start()));
        }
        let at = |path: &str| value_at(body, path);
        let outputs = at(self.answer.as_deref().unwrap_or_default())?;
        if outputs.is_null() {
            return Err("sent null for an answer".to_owned());
        }
        let spans = match self.spans.as_deref().map(at).transpose()? {
            Some(Value::Array(spans)) => spans,
            None | Some(Value::Null) => Vec::new(),
            Some(_) => return Err("sent `spans` that are not a list".to_owned()),
        };
        Ok(Prediction { outputs, spans, trace: self.trace.as_deref().map(at).transpose()?, stream: None })
    }
}

fn value_at(reply: &str, path: &str) -> Result<Value, String> {
    let json = path::find(reply, path).map_err(|miss| format!("sent nothing at `{path}`: {miss}"))?;
    serde_json::from_str(json).map_err(|error| format!("sent something other than JSON at `{path}`: {error}"))
}

/// An empty `error` is how typed languages say that there is none.
fn is_an_error(error: &Value) -> bool {
    match error {
        Value::Null => false,
        Value::Bool(is_set) => *is_set,
        Value::Number(code) => code.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
