//! Requests as lists of strings, for QuickJS, which takes longer to scan a row's texts as JSON than to run most scorers.

use std::borrow::Cow;

use scorebox_model::{Arguments, Field, Value};

/// The part of the row that holds a value, its name there, and whether it is bare text.
type Place<'a> = (&'static str, &'a str, bool);

/// Each row's shape and values, as `answering` in `interpreter.wit` takes them.
pub fn requests<'a>(rows: impl Iterator<Item = Arguments<'a>>) -> Vec<Cow<'a, str>> {
    let mut strings = Vec::new();
    let mut last_shape: Option<Vec<Place<'a>>> = None;
    for arguments in rows {
        let places =
            || fields(&arguments).map(|(part, field)| (part, field.name, matches!(field.value, Value::Text(_))));
        if last_shape.as_ref().is_some_and(|shape| shape.iter().copied().eq(places())) {
            strings.push("".into());
        } else {
            let shape = last_shape.insert(places().collect());
            strings.push(serde_json::to_string(shape).expect("names have a JSON form").into());
        }
        strings.extend(fields(&arguments).map(|(_, field)| field.value.as_str().into()));
    }
    strings
}

fn fields<'a>(arguments: &Arguments<'a>) -> impl Iterator<Item = (&'static str, Field<'a>)> {
    let outputs = arguments.outputs.filter(|outputs| *outputs != Value::Json("null"));
    let inputs = arguments.inputs.iter().map(|field| ("inputs", *field));
    inputs
        .chain(outputs.map(|value| ("", Field { name: "outputs", value })))
        .chain(arguments.expectations.iter().map(|field| ("expectations", *field)))
        .chain(arguments.context.iter().map(|field| ("", *field)))
}
