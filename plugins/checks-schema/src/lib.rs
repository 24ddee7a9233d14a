//! The built-in scorer that needs a JSON Schema validator.

use boon::{Compiler, ValidationError};
use common::{canonical, zero_to_one};
use scorebox_sdk::{Failure, Feedback, Plan, Result, Scorer, config, plugin, scorer};
use serde_json::{Map, Value};

plugin![json_schema];

#[config]
#[serde(untagged, expecting = "expected a table, or JSON text")]
enum Schema {
    Table(Map<String, Value>),
    Text(String),
}

#[config]
struct SchemaConfig {
    /// The schema, as a table or as JSON text. It is read as draft 2020-12 unless its `$schema` says otherwise.
    schema: Schema,
    /// Also enforce `format`, such as `date` or `email`.
    #[serde(default)]
    check_formats: bool,
}

/// True when the answer is JSON that fits a JSON Schema.
///
/// Where the output is an object and the schema's `properties` or `required` names one of its keys, the whole output
/// is checked instead. `$ref` reaches only into the schema itself, and `pattern` has no look-around.
#[scorer]
fn json_schema(config: SchemaConfig) -> Result<impl Scorer> {
    const ADDRESS: &str = "urn:schema";
    let invalid = |cause: String| Failure::new(format!("`schema` is not a usable JSON Schema: {cause}"));
    let schema = match config.schema {
        Schema::Table(table) => Value::Object(table),
        Schema::Text(text) => serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?,
    };
    let schema = in_canonical_form(schema);
    let properties = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let keys: Vec<_> = properties.chain(required).map(String::from).collect();

    let (mut compiler, mut schemas) = (Compiler::new(), boon::Schemas::new());
    if config.check_formats {
        compiler.enable_format_assertions();
    }
    let unusable = |error: boon::CompileError| invalid(format!("{error:#}"));
    compiler.add_resource(ADDRESS, schema).map_err(unusable)?;
    let index = compiler.compile(ADDRESS, &mut schemas).map_err(unusable)?;

    Ok(zero_to_one(Plan::new().needs("output_text").needs("outputs")).scorer(move |row| {
        let whole = match row.value("outputs")? {
            scorebox_sdk::Value::Json(json) => Some(in_canonical_form(serde_json::from_str(json)?)),
            scorebox_sdk::Value::Text(_) => None,
        };
        let instance = match whole.filter(|whole| keys.iter().any(|key| whole.get(key).is_some())) {
            Some(whole) => Ok(whole),
            None => serde_json::from_str(row.text("output_text")?).map(in_canonical_form),
        };
        let problem = match instance {
            Ok(instance) => schemas.validate(&instance, index).err().map(|error| first_cause(&error)),
            Err(error) => Some(format!("The answer is not JSON: {error}.")),
        };
        Ok(problem.map_or(Feedback::new(true), |problem| Feedback::new(false).rationale(problem)))
    }))
}

/// So that keys, `enum`, `pattern` and lengths do not depend on how an accent is encoded.
fn in_canonical_form(value: Value) -> Value {
    match value {
        Value::String(text) => canonical(&text).into(),
        Value::Array(items) => items.into_iter().map(in_canonical_form).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (canonical(&key).into_owned(), in_canonical_form(member))).collect()
        }
        other => other,
    }
}

fn first_cause(error: &ValidationError) -> String {
    use boon::ErrorKind::{AllOf, Group, Reference, Schema};
    match (&error.kind, error.causes.first()) {
        (Schema { .. } | Reference { .. } | Group | AllOf, Some(cause)) => first_cause(cause),
        // The kind may quote a value of any length.
        _ => format!("{:.300}", format!("At #{}: {}.", error.instance_location, error.kind)),
    }
}

/// The validator's hash tables ask for a seed, and this target has no source of one. Fuel bounds their worst case.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "getrandom finds its custom backend by this symbol")]
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(seed: *mut u8, length: usize) -> Result<(), getrandom::Error> {
    // SAFETY: getrandom passes a writable buffer of that length.
    unsafe { seed.write_bytes(0x5c, length) };
    Ok(())
}
