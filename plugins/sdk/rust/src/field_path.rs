use scorebox_syntax::path;

use crate::{Failure, Plan, Result, Row, Value};

/// A place in a row that the user names in a config, such as `inputs.history[-1].content` or `tags.kind`.
#[derive(Clone, Debug)]
pub struct FieldPath {
    written: String,
    /// The field that the host copies in, and the path within it. There are two where a name may end in brackets,
    /// as a flattened table's `items[0]` does.
    readings: Vec<(String, String)>,
}

impl FieldPath {
    /// `written` starts with a field's name, as a [`Plan`] has it.
    pub fn new(written: &str) -> Self {
        let (root, rest) = path::split_first(written);
        let mut field_ends = vec![root.len()];
        if matches!(root, "inputs" | "expectations")
            && let Some(key) = rest.strip_prefix('.')
        {
            let key_start = written.len() - key.len();
            let with_brackets = key.find('.').unwrap_or(key.len());
            field_ends = vec![key_start + with_brackets, key_start + path::split_first(key).0.len()];
            field_ends.dedup();
        }
        let readings = field_ends.into_iter().map(|end| (written[..end].to_owned(), written[end..].to_owned()));
        Self { written: written.to_owned(), readings: readings.collect() }
    }

    /// Adds the field that it lies in to `plan`.
    pub fn plan(&self, plan: Plan) -> Plan {
        match &self.readings[..] {
            [(field, _)] => plan.needs(field),
            several => several.iter().fold(plan, |plan, (field, _)| plan.may_read(field)),
        }
    }

    /// The place that a template's `{{ name }}` means: an input, with or without `inputs.` before it.
    pub fn of_input(name: &str) -> Self {
        let name = path::without_root(name);
        Self::new(&format!("inputs.{}", name.strip_prefix("inputs.").unwrap_or(name)))
    }

    /// Whether it is a field's name and no more.
    pub fn is_whole_field(&self) -> bool {
        self.readings.iter().all(|(_, within)| within.is_empty())
    }

    /// The value, or `MISSING_FIELD`. One from within a field is [`Value::Json`], even if it is a string.
    ///
    /// The path also reaches into text that holds JSON, as that is how a spreadsheet holds a list or an object.
    #[inline]
    pub fn find<'a>(&self, row: &'a Row) -> Result<Value<'a>> {
        for (field, within) in &self.readings {
            match row.find(field) {
                Some(value) if within.is_empty() => return Ok(value),
                Some(value) => return self.find_within(value, within),
                None => {}
            }
        }
        Err(Failure::missing(format!("the row has no `{}`", self.written)))
    }

    fn find_within<'a>(&self, field: Value<'a>, within: &str) -> Result<Value<'a>> {
        match path::find(field.text(), within) {
            Ok(json) => Ok(Value::Json(json)),
            Err(miss) => Err(Failure::missing(format!("the row has no `{}`: {miss}", self.written))),
        }
    }
}
