//! Rows in the layouts of `packed-scoring` and `batch-scoring`.

use scorebox_model::{Arguments, Field, Value};

const LENGTH_BYTES: usize = size_of::<u32>();

/// Appends one row.
pub(crate) fn pack(arguments: &Arguments<'_>, out: &mut Vec<u8>) {
    let outputs = arguments.outputs.map(|value| Field { name: "", value });
    let parts = [&arguments.inputs, outputs.as_slice(), &arguments.expectations, &arguments.context];
    for (part, fields) in (0..).zip(parts) {
        for field in fields {
            let texts = [field.name, field.value.as_str()];
            out.extend_from_slice(&[part, matches!(field.value, Value::Json(_)).into()]);
            // A text too long for this is too long for any guest's memory, so the call fails before it is read.
            out.extend_from_slice(texts.map(|text| (text.len() as u32).to_le_bytes()).as_flattened());
            for text in texts {
                out.extend_from_slice(text.as_bytes());
            }
        }
    }
}

fn unpack(mut row: &[u8]) -> Arguments<'_> {
    let mut arguments = Arguments::default();
    while let Some(([part, is_json], rest)) = row.split_first_chunk() {
        row = rest;
        let lengths = [take_length(&mut row), take_length(&mut row)];
        let [name, text] = lengths.map(|length| str::from_utf8(take(&mut row, length)).expect("text was packed"));
        let value = if *is_json == 0 { Value::Text(text) } else { Value::Json(text) };
        match part {
            0 => arguments.inputs.push(Field { name, value }),
            1 => arguments.outputs = Some(value),
            2 => arguments.expectations.push(Field { name, value }),
            _ => arguments.context.push(Field { name, value }),
        }
    }
    arguments
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    bytes.split_off(..length).expect("a whole row was packed")
}

fn take_length(bytes: &mut &[u8]) -> usize {
    u32::from_le_bytes(take(bytes, LENGTH_BYTES).try_into().expect("four bytes")) as usize
}

/// Copies of the arguments of several calls, which wait to be made as one.
#[derive(Default)]
pub struct PackedRows {
    bytes: Vec<u8>,
    count: usize,
}

impl PackedRows {
    /// Adds a row.
    pub fn push(&mut self, arguments: &Arguments<'_>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; LENGTH_BYTES]);
        pack(arguments, &mut self.bytes);
        let (length, row) = self.bytes[start..].split_at_mut(LENGTH_BYTES);
        length.copy_from_slice(&(row.len() as u32).to_le_bytes());
        self.count += 1;
    }

    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }

    /// The number of rows.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Each row after its length.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The rows as they were pushed.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Arguments<'_>> {
        let mut rest = self.as_bytes();
        (0..self.count).map(move |_| {
            let length = take_length(&mut rest);
            unpack(take(&mut rest, length))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_as_they_were_pushed() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut fields = |most| -> Vec<Field<'static>> {
            let count = random.usize(..=most);
            let mut text = || random.choice(["", "a", "é\0😀", "{}"]).unwrap();
            let field = |_| {
                let value = if text().is_empty() { Value::Json(text()) } else { Value::Text(text()) };
                Field { name: text(), value }
            };
            (0..count).map(field).collect()
        };
        let row = |_| Arguments {
            inputs: fields(2),
            outputs: fields(1).pop().map(|field| field.value),
            expectations: fields(2),
            context: fields(2),
        };
        let rows: Vec<_> = (0..500).map(row).collect();
        let mut packed = PackedRows::default();
        rows.iter().for_each(|row| packed.push(row));
        assert_eq!(Vec::from_iter(packed.iter()), rows);
    }
}
