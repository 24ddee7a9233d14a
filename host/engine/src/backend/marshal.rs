//! Requests in Python's `marshal` format. In the sandbox, scanning a row's texts as JSON takes as long as most scorers.

use scorebox_model::{Arguments, Field, Value};

use super::lines;

const LIST: u8 = b'[';
const DICT: u8 = b'{';
const END_OF_DICT: u8 = b'0';
const ASCII: u8 = b'a';
const UNICODE: u8 = b'u';
const INTEGER: u8 = b'i';
/// An interned string, which later bytes may refer to by its number.
const NUMBERED_NAME: u8 = b't' | 0x80;
const REFERENCE: u8 = b'r';
/// A batch seldom has more keys. Further ones are written out each time.
const MAX_NUMBERED_NAMES: usize = 32;

/// A list with a dict for each row of texts and plain values, and the line of JSON for any other.
pub fn requests<'a>(rows: impl ExactSizeIterator<Item = Arguments<'a>>) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.write(LIST, rows.len() as u32);
    for arguments in rows {
        let fields = arguments.inputs.iter().chain(&arguments.expectations).chain(&arguments.context);
        if fields.map(|field| field.value).chain(arguments.outputs).all(is_plain) {
            writer.write_row(&arguments);
        } else {
            writer.write_text(&lines::request(&arguments));
        }
    }
    writer.bytes
}

fn is_plain(value: Value<'_>) -> bool {
    match value {
        Value::Text(_) | Value::Json("true" | "false" | "null") => true,
        Value::Json(text) => text.parse::<i32>().is_ok(),
    }
}

#[derive(Default)]
struct Writer<'a> {
    bytes: Vec<u8>,
    names: Vec<&'a str>,
}

impl<'a> Writer<'a> {
    fn write_row(&mut self, arguments: &Arguments<'a>) {
        self.bytes.push(DICT);
        for (part, fields) in [("inputs", &arguments.inputs), ("expectations", &arguments.expectations)] {
            self.write_name(part);
            self.bytes.push(DICT);
            self.write_fields(fields);
            self.bytes.push(END_OF_DICT);
        }
        self.write_fields(&[Field { name: "outputs", value: arguments.outputs.unwrap_or(Value::Json("null")) }]);
        self.write_fields(&arguments.context);
        self.bytes.push(END_OF_DICT);
    }

    fn write_fields(&mut self, fields: &[Field<'a>]) {
        for field in fields {
            self.write_name(field.name);
            match field.value {
                Value::Text(text) => self.write_text(text),
                Value::Json("true") => self.bytes.push(b'T'),
                Value::Json("false") => self.bytes.push(b'F'),
                Value::Json("null") => self.bytes.push(b'N'),
                Value::Json(number) => self.write(INTEGER, number.parse::<i32>().expect("it is plain") as u32),
            }
        }
    }

    fn write_name(&mut self, name: &'a str) {
        match self.names.iter().position(|known| *known == name) {
            Some(number) => self.write(REFERENCE, number as u32),
            None if self.names.len() == MAX_NUMBERED_NAMES => self.write_text(name),
            None => {
                self.names.push(name);
                self.write(NUMBERED_NAME, name.len() as u32);
                self.bytes.extend(name.as_bytes());
            }
        }
    }

    fn write_text(&mut self, text: &str) {
        self.write(if text.is_ascii() { ASCII } else { UNICODE }, text.len() as u32);
        self.bytes.extend(text.as_bytes());
    }

    fn write(&mut self, kind: u8, number: u32) {
        self.bytes.push(kind);
        self.bytes.extend(number.to_le_bytes());
    }
}
