use serde::de::value::BorrowedStrDeserializer;
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, Serialize, forward_to_deserialize_any};

use crate::Result;
use crate::bindings::data;

/// One field of a row, borrowed and not yet parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// A string.
    Text(&'a str),
    /// Anything but a string, as JSON text.
    Json(&'a str),
}

impl<'a> Value<'a> {
    /// A string as it is, and anything else as JSON text.
    #[inline]
    pub fn text(self) -> &'a str {
        let (Self::Text(text) | Self::Json(text)) = self;
        text
    }

    /// Reads the value as a `T`.
    ///
    /// Cells of a CSV file arrive as text, so text is also accepted where `T` is a number or a boolean.
    /// Where `T` is a string, any other value gives its JSON text.
    pub fn parse<T: Deserialize<'a>>(self) -> Result<T> {
        Ok(T::deserialize(self)?)
    }
}

impl<'a> From<&'a data::Value> for Value<'a> {
    #[inline]
    fn from(value: &'a data::Value) -> Self {
        match value {
            data::Value::Text(text) => Self::Text(text),
            data::Value::Json(json) => Self::Json(json),
        }
    }
}

impl From<serde_json::Value> for data::Value {
    fn from(value: serde_json::Value) -> Self {
        match value {
            serde_json::Value::String(text) => Self::Text(text),
            other => Self::Json(other.to_string()),
        }
    }
}

pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the value has no JSON form")
}

macro_rules! also_from_text {
    ($($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
            match serde_json::from_str::<serde_json::Value>(self.text()) {
                Ok(parsed) => parsed.$method(visitor),
                Err(_) => self.deserialize_any(visitor),
            }
        }
    )+};
}

impl<'de> Deserializer<'de> for Value<'de> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        match self {
            Self::Text(text) => visitor.visit_borrowed_str(text),
            Self::Json(json) => serde_json::Deserializer::from_str(json).deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_borrowed_str(self.text())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        if self == Self::Json("null") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        match self {
            Self::Text(text) => BorrowedStrDeserializer::new(text).deserialize_enum(name, variants, visitor),
            Self::Json(json) => serde_json::Deserializer::from_str(json).deserialize_enum(name, variants, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_unit()
    }

    also_from_text! {
        deserialize_bool deserialize_f32 deserialize_f64 deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    forward_to_deserialize_any! { char bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier }
}

impl<'de> IntoDeserializer<'de, serde_json::Error> for Value<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
