//! OpenTelemetry's span, which MLflow's files, MLflow's replies and OTLP spell in slightly different ways.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scorebox_model::{Event, Fields, Json, Span, Status};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::attributes::unpacked;
use crate::raw;

const KINDS: [&str; 6] = ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"];

/// The aliases in snake case are those of MLflow 2.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireSpan<'a> {
    #[serde(alias = "traceId", borrow)]
    pub trace_id: Option<&'a RawValue>,
    #[serde(alias = "spanId")]
    span_id: Option<&'a RawValue>,
    context: Option<Context<'a>>,
    #[serde(alias = "parentSpanId", alias = "parent_id")]
    parent_span_id: Option<&'a RawValue>,
    name: String,
    kind: Option<&'a RawValue>,
    #[serde(alias = "startTimeUnixNano", alias = "start_time")]
    start_time_unix_nano: Nanos,
    #[serde(alias = "endTimeUnixNano", alias = "end_time")]
    end_time_unix_nano: Nanos,
    status: Option<WireStatus<'a>>,
    status_code: Option<&'a RawValue>,
    status_message: Option<Json<'a>>,
    attributes: Attributes<'a>,
    events: Option<Vec<WireEvent<'a>>>,
    links: Option<Vec<Json<'a>>>,
}

#[derive(Deserialize)]
struct Context<'a> {
    #[serde(borrow)]
    span_id: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStatus<'a> {
    #[serde(alias = "status_code", borrow)]
    code: Option<&'a RawValue>,
    #[serde(alias = "description")]
    message: Option<Json<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireEvent<'a> {
    name: String,
    #[serde(alias = "timeUnixNano", alias = "timestamp")]
    time_unix_nano: Nanos,
    #[serde(borrow)]
    attributes: Attributes<'a>,
}

impl WireSpan<'_> {
    /// The span, with epoch times and before any convention is applied.
    pub fn into_span(self, encoding: Encoding) -> Span {
        let status = self.status.unwrap_or(WireStatus { code: self.status_code, message: self.status_message });
        let event = |event: WireEvent| Event {
            name: event.name,
            time_ns: event.time_unix_nano.0,
            attributes: event.attributes.plain(),
        };
        let kind = self.kind.and_then(|kind| match kind.get().parse::<usize>() {
            Ok(number) => KINDS.get(number).map(|name| Cow::Owned(format!("SPAN_KIND_{name}"))),
            Err(_) => raw::string(kind.get()),
        });
        Span {
            id: hex_id(self.span_id.or(self.context.map(|context| context.span_id))).unwrap_or_default(),
            parent: hex_id(self.parent_span_id),
            name: self.name,
            otel_kind: kind.filter(|kind| kind != "SPAN_KIND_INTERNAL").map(Cow::into_owned),
            start_ns: self.start_time_unix_nano.0,
            end_ns: Some(self.end_time_unix_nano.0).filter(|end| *end != 0),
            status: status.code.map_or(Status::Unset, |code| status_of(code.get())),
            status_message: status.message.map(|message| message.to_text().into_owned()).unwrap_or_default(),
            attributes: self.attributes.decoded(encoding),
            events: self.events.into_iter().flatten().map(event).collect(),
            links: self.links.into_iter().flatten().map(Json::into_owned).collect(),
            ..Span::default()
        }
    }
}

/// OTLP's log record.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireLog<'a> {
    #[serde(alias = "spanId", borrow)]
    span_id: Option<&'a RawValue>,
    #[serde(alias = "eventName")]
    event_name: Option<String>,
    #[serde(alias = "timeUnixNano")]
    time_unix_nano: Nanos,
    #[serde(alias = "observedTimeUnixNano")]
    observed_time_unix_nano: Nanos,
    body: Option<Any<'a>>,
    attributes: Attributes<'a>,
}

impl WireLog<'_> {
    /// The id of its span and itself as an event of that, if it is one of `gen_ai`.
    pub fn into_event(self) -> Option<(String, Event)> {
        let mut attributes = self.attributes.plain();
        let name = self.event_name.filter(|name| !name.is_empty());
        let name = name.or_else(|| Some(attributes.get("event.name")?.as_str()?.into_owned()))?;
        if let Ok(body) = unpacked(&Json::of(&self.body)).to::<Fields>() {
            attributes.0.extend(body.into_owned().0);
        }
        let time_ns = if self.time_unix_nano.0 == 0 { self.observed_time_unix_nano.0 } else { self.time_unix_nano.0 };
        let span = hex_id(self.span_id)?;
        name.starts_with("gen_ai.").then_some((span, Event { name, time_ns, attributes }))
    }
}

/// A status code, given as the JSON of its number or name.
pub fn status_of(code: &str) -> Status {
    let code = code.trim_matches('"');
    match code.strip_prefix("STATUS_CODE_").unwrap_or(code) {
        "1" | "OK" | "Ok" | "ok" => Status::Ok,
        "2" | "ERROR" | "Error" | "error" => Status::Error,
        _ => Status::Unset,
    }
}

/// An id in hexadecimal. Ids have 8 or 16 bytes, so in base64 they always end in padding.
pub fn hex_id(id: Option<&RawValue>) -> Option<String> {
    let id = raw::scalar(id?.get())?;
    let hex = base64_as_hex(&id).unwrap_or_else(|| id.strip_prefix("0x").unwrap_or(&id).to_ascii_lowercase());
    hex.contains(|digit| digit != '0').then_some(hex)
}

fn base64_as_hex(id: &str) -> Option<String> {
    let mut bytes = [0; 32];
    let length = id.ends_with('=').then(|| BASE64_STANDARD.decode_slice(id, &mut bytes).ok())??;
    let mut hex = vec![0; 2 * length];
    hex::encode_to_slice(&bytes[..length], &mut hex).ok()?;
    String::from_utf8(hex).ok()
}

/// An epoch time, as a number or in a string. Zero stands for none.
#[derive(Default)]
struct Nanos(i64);

impl<'de> Deserialize<'de> for Nanos {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let nanos = match Value::deserialize(deserializer)? {
            Value::Null => Some(0),
            Value::Number(number) => number.as_i64().or_else(|| Some(number.as_f64()? as i64)),
            Value::String(digits) => digits.parse().ok().or_else(|| Some(digits.parse::<f64>().ok()? as i64)),
            _ => None,
        };
        nanos.map(Self).ok_or_else(|| de::Error::custom("a time is not a number of nanoseconds"))
    }
}

/// Attributes in either spelling.
pub enum Attributes<'a> {
    /// MLflow's files: an object. A span's values are JSON text within strings, and an event's are plain.
    Object(Fields<'a>),
    /// OTLP: a list of typed values.
    List(Vec<Pair<'a>>),
}

impl Attributes<'_> {
    pub fn plain(self) -> Fields<'static> {
        match self {
            Self::Object(fields) => fields.into_owned(),
            Self::List(pairs) => {
                Fields(pairs.into_iter().map(|pair| (pair.key.into(), Json::of(&pair.value))).collect())
            }
        }
    }

    fn decoded(self, encoding: Encoding) -> Fields<'static> {
        match self {
            Self::Object(fields) => {
                let decode = |value: Json<'_>| inner(&value).unwrap_or_else(|| value.into_owned());
                Fields(fields.0.into_iter().map(|(key, value)| (owned_key(key), decode(value))).collect())
            }
            list if encoding == Encoding::Exported => decode_mlflow(list.plain()),
            list => list.plain(),
        }
    }
}

/// Spares an allocation for the keys that every span of MLflow's has.
fn owned_key(key: Cow<'_, str>) -> Cow<'static, str> {
    const COMMON: [&str; 4] = ["mlflow.traceRequestId", "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"];
    COMMON.into_iter().find(|common| *common == key).map_or_else(|| key.into_owned().into(), Cow::Borrowed)
}

/// Who wrote a list of attributes.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// MLflow's server, which has decoded the values already.
    Stored,
    /// An exporter, which may have put MLflow's values into strings as JSON text.
    Exported,
}

/// Undoes that as MLflow's server does, which leaves a string of digits a string.
pub fn decode_mlflow(mut attributes: Fields<'static>) -> Fields<'static> {
    for (_, value) in attributes.0.iter_mut().filter(|(key, _)| key.starts_with("mlflow.")) {
        if let Some(decoded) = inner(value).filter(|decoded| decoded.get().starts_with(['"', '{', '['])) {
            *value = decoded;
        }
    }
    attributes
}

/// The JSON that a string holds.
fn inner(value: &Json<'_>) -> Option<Json<'static>> {
    RawValue::from_string(value.as_str()?.into_owned()).ok().map(Json::from)
}

impl Default for Attributes<'_> {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Attributes<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Attributes<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("attributes as an object or a list")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Attributes::default())
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Self::Value, M::Error> {
                Fields::deserialize(MapAccessDeserializer::new(map)).map(Attributes::Object)
            }

            fn visit_seq<S: SeqAccess<'de>>(self, list: S) -> Result<Self::Value, S::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Attributes::List)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

#[derive(Deserialize)]
pub struct Pair<'a> {
    #[serde(default)]
    key: String,
    #[serde(borrow)]
    value: Option<Any<'a>>,
}

/// OTLP's `AnyValue`. It is written as the plain JSON that it stands for.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Any<'a> {
    #[serde(alias = "stringValue", alias = "boolValue", alias = "bool_value", borrow)]
    #[serde(alias = "bytesValue", alias = "bytes_value")]
    string_value: Option<Json<'a>>,
    #[serde(alias = "intValue", alias = "doubleValue", alias = "double_value")]
    int_value: Option<Json<'a>>,
    #[serde(alias = "arrayValue")]
    array_value: Option<Values<Any<'a>>>,
    #[serde(alias = "kvlistValue")]
    kvlist_value: Option<Values<Pair<'a>>>,
}

#[derive(Deserialize)]
struct Values<T> {
    #[serde(default = "Vec::new")]
    values: Vec<T>,
}

impl Serialize for Any<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(number) = &self.int_value {
            // Integers come in strings. So does NaN, which has to stay in one.
            Json::parse(number.get().trim_matches('"')).as_ref().unwrap_or(number).serialize(serializer)
        } else if let Some(list) = &self.array_value {
            list.values.serialize(serializer)
        } else if let Some(object) = &self.kvlist_value {
            serializer.collect_map(object.values.iter().map(|pair| (&pair.key, &pair.value)))
        } else {
            self.string_value.serialize(serializer)
        }
    }
}
