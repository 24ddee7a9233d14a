//! A row's fields end to end in one buffer, as `packed-scoring` receives them. `docs/reference/interface.md` gives the layout.

use std::fmt;

use crate::Value;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    Inputs,
    Outputs,
    Expectations,
    Context,
}

#[derive(Clone, Default)]
pub(crate) struct Packed(Vec<u8>);

impl Packed {
    /// Takes the argument of `score`, whose names and values the interface guarantees to be UTF-8.
    #[inline]
    pub fn from_host(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// Becomes the first row of a batch, and takes it off `rows`. False if there is none.
    #[inline]
    pub fn take_from_host(&mut self, rows: &mut &[u8]) -> bool {
        let Some((length, rest)) = rows.split_first_chunk() else { return false };
        let (row, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
        self.0.clear();
        self.0.extend_from_slice(row);
        *rows = rest;
        true
    }

    pub fn push(&mut self, part: Part, name: &str, value: Value<'_>) {
        let texts = [name, value.text()];
        self.0.extend([part as u8, matches!(value, Value::Json(_)).into()]);
        self.0.extend(texts.iter().flat_map(|text| (text.len() as u32).to_le_bytes()));
        texts.iter().for_each(|text| self.0.extend_from_slice(text.as_bytes()));
    }

    /// The names and values in one part of the row.
    #[inline]
    pub fn fields(&self, wanted: Part) -> impl Iterator<Item = (&str, Value<'_>)> {
        let mut rest = &self.0[..];
        let next = move || {
            let ([part, is_json], tail) = rest.split_first_chunk()?;
            let (name_length, tail) = tail.split_first_chunk()?;
            let (value_length, tail) = tail.split_first_chunk()?;
            let (name, tail) = tail.split_at(u32::from_le_bytes(*name_length) as usize);
            let (value, tail) = tail.split_at(u32::from_le_bytes(*value_length) as usize);
            rest = tail;
            #[expect(unsafe_code, reason = "checking the text again would cost more than most scorers do")]
            // SAFETY: each was a `str`, in `push` or in the host.
            let (name, value) = unsafe { (str::from_utf8_unchecked(name), str::from_utf8_unchecked(value)) };
            Some((*part, name, if *is_json == 0 { Value::Text(value) } else { Value::Json(value) }))
        };
        std::iter::from_fn(next).filter(move |(part, ..)| *part == wanted as u8).map(|(_, name, value)| (name, value))
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [Part::Inputs, Part::Outputs, Part::Expectations, Part::Context];
        formatter.debug_map().entries(parts.map(|part| (part, Vec::from_iter(self.fields(part))))).finish()
    }
}
