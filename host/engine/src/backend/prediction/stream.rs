//! Joins the chunks of a stream into one reply.

use scorebox_model::text::excerpt;
use scorebox_model::{Failure, Json, ToolRequest, assistant_message, code};
use scorebox_syntax::path;
use serde::Deserialize;
use serde_json::Value;

use super::chunk::{self, Piece};
use super::events;

/// What an adapter says about outputs that are a list of chunks.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Stream {
    /// When each chunk came, from the start of the call.
    ms: Vec<f64>,
    /// Where each has its text, if the user said so.
    answer: Option<String>,
}

/// What a stream, or a whole reply, held.
#[derive(Default)]
pub struct Joined {
    texts: Vec<String>,
    /// Whether a tool has answered since the last text.
    is_after_tool: bool,
    pub calls: Vec<Called>,
    pub model_calls: Vec<ModelCall>,
    pub first_token_ms: Option<f64>,
    /// The chunks of no known shape.
    pub others: Vec<Value>,
}

pub struct Called {
    pub request: ToolRequest,
    pub result: Option<Value>,
    index: Value,
    /// Its arguments so far, if they come as text.
    written: String,
}

#[derive(Default)]
pub struct ModelCall {
    id: Value,
    pub model: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Stream {
    pub fn join(&self, chunks: &Json<'_>) -> Result<Joined, Failure> {
        let failed = |cause: String| Failure::new(code::PREDICT_ERROR, format!("the app's stream {cause}"));
        let chunks: Vec<Value> = chunks.to().map_err(|_| failed("is not a list of chunks".to_owned()))?;
        let texts: Option<Vec<&str>> = chunks.iter().map(Value::as_str).collect();
        let events = texts.and_then(|texts| events::parse(&texts)).unwrap_or_else(|| {
            let event = |(piece, data)| events::Event { kind: String::new(), data, piece };
            chunks.iter().cloned().enumerate().map(event).collect()
        });

        let (mut new, mut finished) = (Joined::default(), Joined::default());
        let mut others = Vec::new();
        for events::Event { kind, data, piece } in &events {
            let ms = self.ms.get(*piece).copied();
            let reading = self.read(kind, data).unwrap_or_else(|| {
                others.push(data.clone());
                chunk::Reading::default()
            });
            if reading.is_snapshot {
                finished = Joined { first_token_ms: finished.first_token_ms, ..Joined::default() };
            }
            let broke_off = |failure: Failure| Failure {
                details: failure.details,
                ..failed(format!("broke off with an error: {}", failure.message))
            };
            new.add(reading.new, ms).and_then(|()| finished.add(reading.finished, ms)).map_err(broke_off)?;
        }
        let joined = Joined { others, ..new.or(finished) };
        if !joined.texts.is_empty() || !joined.calls.is_empty() {
            return Ok(joined);
        }
        Err(match (&self.answer, joined.others.first()) {
            (Some(path), _) => failed(format!("has no text at `{path}`")),
            (None, None) => failed("was empty".to_owned()),
            (None, Some(other)) => failed(format!(
                "has no text in a chunk such as {}; stream the text itself, or return the whole answer",
                excerpt(&other.to_string(), 200)
            )),
        })
    }

    fn read<'a>(&self, kind: &str, data: &'a Value) -> Option<chunk::Reading<'a>> {
        let mut reading = match kind {
            "error" => return Some(chunk::Reading { new: vec![chunk::failed(data)], ..chunk::Reading::default() }),
            _ => chunk::read(data),
        };
        let is_text = |piece: &Piece<'_>| matches!(piece, Piece::Text(_));
        if let Some(path) = &self.answer {
            let text =
                path::find(&data.to_string(), path).ok().and_then(|json| serde_json::from_str::<String>(json).ok());
            if let Some(reading) = &mut reading {
                reading.new.retain(|piece| !is_text(piece));
                reading.finished.retain(|piece| !is_text(piece));
            }
            if let Some(text) = text {
                reading.get_or_insert_default().new.push(Piece::Text(text.into()));
            }
            return reading;
        }
        // An event's name decides, unless its data names its own kind.
        let is_plain = data.is_string() || data.as_object().is_some_and(|fields| !has_own_kind(fields));
        let is_aside = is_plain && !kind.is_empty() && !chunk::is_text_kind(kind);
        reading.filter(|reading| !is_aside || !reading.new.iter().any(is_text))
    }
}

fn has_own_kind(fields: &scorebox_model::Object) -> bool {
    ["type", "role", "choices", "candidates"].iter().any(|key| fields.contains_key(*key))
}

impl Joined {
    /// The tool calls and the tokens in outputs that were not streamed.
    pub fn of_whole(outputs: &Json<'_>) -> Self {
        const SIGNS: [&str; 5] = ["tool_", "usage", "function_call", "functionCall", "eval_count"];
        let text = outputs.get();
        if !text.starts_with(['{', '[']) || !SIGNS.iter().any(|sign| text.contains(sign)) {
            return Self::default();
        }
        let outputs: Value = outputs.to().unwrap_or_default();
        let reading = chunk::read(&outputs).unwrap_or_default();
        let (mut new, mut finished) = (Self::default(), Self::default());
        // Whether an `error` in them is a failure has been settled.
        let _ = (new.add(reading.new, None), finished.add(reading.finished, None));
        new.or(finished)
    }

    /// The text. A reply that only calls tools is a message.
    pub fn outputs(&self) -> Json<'static> {
        match self.texts.last() {
            None => {
                let calls: Vec<ToolRequest> = self.calls.iter().map(|call| call.request.clone()).collect();
                Json::of(&assistant_message("", &calls))
            }
            Some(last) if self.repeats_itself() => Json::of(last),
            Some(_) => Json::of(&self.texts.concat()),
        }
    }

    /// Whether each text is the whole answer so far. "1" and then "10" are too little to tell by.
    fn repeats_itself(&self) -> bool {
        let (first, last) = (&self.texts[0], &self.texts[self.texts.len() - 1]);
        let is_telling = self.texts.len() > 2 || first.len() > 3;
        is_telling && last.len() > first.len() && self.texts.windows(2).all(|pair| pair[1].starts_with(&pair[0]))
    }

    /// Each part of `self`, or else that of `other`.
    fn or(self, other: Self) -> Self {
        fn either<T>(own: Vec<T>, other: Vec<T>) -> Vec<T> {
            if own.is_empty() { other } else { own }
        }
        let counted = |mut calls: Vec<ModelCall>| {
            calls.retain(|call| call.input_tokens > 0 || call.output_tokens > 0);
            calls
        };
        let mut calls = either(self.calls, other.calls);
        for call in calls.iter_mut().filter(|call| !call.written.is_empty()) {
            call.request.arguments = ToolRequest::parse_arguments(&call.written);
        }
        Self {
            first_token_ms: if self.texts.is_empty() { other.first_token_ms } else { self.first_token_ms },
            texts: either(self.texts, other.texts),
            calls,
            model_calls: either(counted(self.model_calls), counted(other.model_calls)),
            ..Self::default()
        }
    }

    fn add(&mut self, pieces: Vec<Piece<'_>>, ms: Option<f64>) -> Result<(), Failure> {
        for piece in pieces {
            match piece {
                Piece::Text(text) if text.is_empty() => {}
                Piece::Text(text) => {
                    self.first_token_ms = self.first_token_ms.or(ms);
                    let needs_break = self.texts.last().is_some_and(|last| !last.ends_with(char::is_whitespace));
                    if std::mem::take(&mut self.is_after_tool) && needs_break {
                        self.texts.push("\n\n".to_owned());
                    }
                    self.texts.push(text.into());
                }
                Piece::Call(call) => self.add_call(call),
                Piece::Arguments(index, more) => {
                    if let Some(call) = self.calls.iter_mut().rfind(|call| index.is_null() || call.index == *index) {
                        call.written += more;
                    }
                }
                Piece::Result { call_id, result } => {
                    self.is_after_tool = true;
                    let is_it = |call: &&mut Called| {
                        call.result.is_none() && (call_id.is_null() || *call_id == call.request.id)
                    };
                    if let Some(call) = self.calls.iter_mut().find(is_it) {
                        call.result = Some(result.clone());
                    }
                }
                Piece::ModelCall { id, model } => {
                    if self.model_calls.last().is_none_or(|last| !id.is_null() && last.id != *id) {
                        self.model_calls.push(ModelCall { id: id.clone(), ..ModelCall::default() });
                    }
                    if let (Some(call), Some(model)) = (self.model_calls.last_mut(), model.as_str()) {
                        call.model = Some(model.to_owned());
                    }
                }
                Piece::Tokens { input, output, are_further } => {
                    let Some(call) = self.model_calls.last_mut() else { continue };
                    let combine = if are_further { u64::saturating_add } else { u64::max };
                    call.input_tokens = combine(call.input_tokens, input);
                    call.output_tokens = combine(call.output_tokens, output);
                }
                Piece::Failed(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    fn add_call(&mut self, call: &Value) {
        let Some(request) = ToolRequest::read(call) else { return };
        let function = call.get("function").unwrap_or(call);
        let written = ["arguments", "args"].iter().find_map(|key| function[key].as_str()).unwrap_or_default();
        let index = &call["index"];
        // Some servers repeat the name with each part.
        let is_unfinished = |earlier: &&mut Called| {
            let is_same =
                earlier.request.name == request.name && (request.id.is_empty() || request.id == earlier.request.id);
            is_same && earlier.result.is_none() && serde_json::from_str::<Value>(&earlier.written).is_err()
        };
        match self.calls.iter_mut().rfind(|earlier| !index.is_null() && earlier.index == *index).filter(is_unfinished) {
            Some(earlier) => earlier.written += written,
            None => {
                self.calls.push(Called { request, result: None, index: index.clone(), written: written.to_owned() })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn join(chunks: Value) -> Result<Joined, Failure> {
        Stream { ms: (1..100).map(f64::from).collect(), answer: None }.join(&Json::of(&chunks))
    }

    fn text_of(chunks: Value) -> String {
        join(chunks).unwrap().outputs().to().unwrap()
    }

    #[test]
    fn every_shape_gives_its_text() {
        let shapes: [fn(&str) -> Value; 12] = [
            |text| json!(text),
            |text| json!(format!("data: {text}\n\n")),
            |text| json!(format!("event: token\r\ndata: {}\r\n\r\n", json!({ "token": text }))),
            |text| json!({ "id": "a", "choices": [{ "index": 0, "delta": { "content": text } }] }),
            |text| json!({ "type": "response.output_text.delta", "delta": text }),
            |text| json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": text } }),
            |text| json!({ "candidates": [{ "content": { "parts": [{ "text": "Hm", "thought": true }, { "text": text }] } }] }),
            |text| json!({ "model": "m", "done": false, "message": { "role": "assistant", "content": text } }),
            |text| json!([{ "type": "AIMessageChunk", "content": text }, { "langgraph_node": "agent" }]),
            |text| json!(["messages", [{ "type": "AIMessageChunk", "content": text }, {}]]),
            |text| json!({ "type": "text-delta", "id": "t", "delta": text }),
            |text| json!({ "delta": { "role": "assistant", "content": text } }),
        ];
        for shape in shapes {
            assert_eq!(text_of(json!([shape("It is"), shape(" 4"), shape("2.")])), "It is 42.", "{}", shape(""));
        }
    }

    #[test]
    fn what_is_no_part_of_the_answer_stays_out() {
        let status = json!({ "type": "status", "content": "Searching" });
        let joined = join(json!([status, { "token": "Hi" }, { "sources": ["a"] }])).unwrap();
        assert_eq!((joined.outputs().get(), joined.others.len(), joined.first_token_ms), ("\"Hi\"", 2, Some(2.0)));
        assert_eq!(text_of(json!([": ping\n\nevent: status\ndata: Searching\n\ndata: Hi\n\ndata: [DONE]\n\n"])), "Hi");
        assert_eq!(text_of(json!(["data: ", "42"])), "data: 42");
    }

    #[test]
    fn a_stream_of_the_whole_answer_so_far_is_not_joined() {
        assert_eq!(text_of(json!(["It", "It is", "It is 42."])), "It is 42.");
        assert_eq!(text_of(json!(["1", "10"])), "110");
        assert_eq!(text_of(json!(["ha", "ha", "ha"])), "hahaha");
        let state =
            |last: &[Value]| json!({ "messages": ([&[json!({ "type": "human", "content": "?" })], last].concat()) });
        assert_eq!(text_of(json!([state(&[]), state(&[json!({ "type": "ai", "content": "42" })])])), "42");
    }

    #[test]
    fn calls_are_joined_from_their_parts_and_tokens_are_counted_once() {
        let part = |call: Value| json!({ "id": "a", "model": "m", "choices": [{ "delta": { "tool_calls": [call] } }] });
        let usage = |output: u64| json!({ "id": "a", "choices": [], "usage": { "prompt_tokens": 9, "completion_tokens": output } });
        let joined = join(json!([
            part(json!({ "index": 0, "id": "c1", "function": { "name": "f", "arguments": "" } })),
            part(json!({ "index": 1, "id": "c2", "function": { "name": "f", "arguments": "{\"y\":" } })),
            part(json!({ "index": 0, "function": { "arguments": "{\"x\": 1}" } })),
            part(json!({ "index": 1, "function": { "name": "f", "arguments": "2}" } })),
            usage(2),
            usage(5),
        ]))
        .unwrap();
        let arguments = Vec::from_iter(joined.calls.iter().map(|call| call.request.arguments.clone()));
        assert_eq!(arguments, [json!({ "x": 1 }), json!({ "y": 2 })]);
        let [ModelCall { input_tokens: 9, output_tokens: 5, .. }] = joined.model_calls[..] else { panic!("tokens") };
        assert_eq!(joined.outputs().to::<Value>().unwrap()["tool_calls"][1]["id"], "c2");
    }

    #[test]
    fn a_stream_without_an_answer_is_an_error() {
        for (chunks, said) in [
            (json!([]), "was empty"),
            (json!([{ "city": "Paris" }]), "city"),
            (json!(["Hi", { "error": { "message": "overloaded" } }]), "overloaded"),
            (json!(["data: Hi\n\nevent: error\ndata: overloaded\n\n"]), "overloaded"),
        ] {
            let message = join(chunks).err().unwrap().message;
            assert!(message.contains(said), "{message}");
        }
    }

    #[test]
    fn events_read_alike_wherever_they_are_cut() {
        let words = ["Olá", " ", "data:", "\n", "\"", "{", "[DONE]", "😀"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let tokens: Vec<String> =
                (0..random.usize(1..8)).map(|n| format!("{n}{}", random.choice(words).unwrap())).collect();
            let event = |token: &String| format!("data: {}\n\n", json!({ "token": token }));
            let mut pieces = vec![String::new()];
            for character in tokens.iter().map(event).collect::<String>().chars() {
                pieces.last_mut().unwrap().push(character);
                pieces.extend((random.u8(..8) == 0).then(String::new));
            }
            assert_eq!(text_of(json!(pieces)), tokens.concat());
        }
    }
}
