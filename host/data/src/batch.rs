use crate::record::Record;

/// Consecutive unparsed records, which a [`Mapper`] turns into rows.
pub struct Batch(pub(crate) Vec<Record>);

impl Batch {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has none. One from a [`Reader`](crate::Reader) always has some.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The line, or in a table the row, that each record starts on, counted from 1.
    pub fn places(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|record| record.place.number())
    }

    /// The size of the records together.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(Record::size).sum()
    }
}
