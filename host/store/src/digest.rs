use std::io::Write;

use xxhash_rust::xxh3::Xxh3Default;

/// The identity of a dataset: the 128-bit XXH3 of its stored rows.
///
/// It tells datasets apart and shows accidental change. SHA-256 would take a sixteenth of a fast run and stop no
/// forger, who can edit the manifest as easily as the rows.
#[derive(Default)]
pub struct RowsDigest(Xxh3Default);

impl RowsDigest {
    /// Takes in the next rows.
    pub fn update(&mut self, text: &[u8]) {
        self.0.update(text);
    }

    /// The digest so far, as `xxhsum -H2` prints it.
    pub fn to_hex(&self) -> String {
        format!("{:032x}", self.0.digest128())
    }
}

impl Write for RowsDigest {
    fn write(&mut self, text: &[u8]) -> std::io::Result<usize> {
        self.update(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
