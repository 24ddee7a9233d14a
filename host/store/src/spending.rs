//! The file `spending`: what a run has paid for, kept up to date as each model call starts and ends.
//!
//! Results cannot tell. A call that timed out, was cut short or was in flight at a kill is paid for and leaves none.

use std::io::{ErrorKind, Seek, Write};
use std::path::PathBuf;

use fs_err::File;
use scorebox_model::Spending;

use crate::{Error, Run, SPENDING, private, size};

/// Keeps a run's spending on disk. A run that calls no model gets no file.
pub struct SpendingRecorder {
    path: PathBuf,
    file: Option<File>,
}

impl SpendingRecorder {
    pub(crate) fn new(run: &Run) -> Self {
        Self { path: run.folder().join(SPENDING), file: None }
    }

    /// Overwrites the total with one small write, which a kill cannot tear.
    pub fn record(&mut self, total: Spending) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(private::creating().write(true).truncate(false).open(&self.path)?),
        };
        file.rewind()?;
        file.write_all(encode(total).as_bytes())
    }
}

impl Run {
    /// The model calls and tokens that it has paid for, over all its resumptions.
    pub fn spending(&self) -> Result<Spending, Error> {
        let path = self.folder().join(SPENDING);
        let bytes = match size::read_file(&path) {
            Err(Error::Io(cause)) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        if bytes.is_empty() {
            return self.spending_behind_results();
        }
        decode(&bytes).ok_or_else(|| Error::damaged(&path, "wrong checksum (without the file, results are counted)"))
    }

    /// All that the first release kept.
    fn spending_behind_results(&self) -> Result<Spending, Error> {
        let scores = self.scores()?;
        let mut total = Spending::default();
        // Any other app pays for its model calls itself.
        let app_has_model = self.manifest().predict.as_ref().is_some_and(|step| step.access.model.is_some());
        for results in scores.predictions.iter().filter(|_| app_has_model).chain(&scores.scorers) {
            total += results.paid;
        }
        Ok(total)
    }
}

/// Calls, tokens and a checksum, in a line that always has the same length.
fn encode(total: Spending) -> String {
    let numbers = format!("{:020} {:020}", total.calls, total.tokens);
    format!("{numbers} {:08x}\n", crc32fast::hash(numbers.as_bytes()))
}

fn decode(bytes: &[u8]) -> Option<Spending> {
    let mut numbers = str::from_utf8(bytes).ok()?.split(' ');
    let total = Spending { calls: numbers.next()?.parse().ok()?, tokens: numbers.next()?.parse().ok()? };
    (encode(total).as_bytes() == bytes).then_some(total)
}
