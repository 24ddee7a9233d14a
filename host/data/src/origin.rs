use std::io::Read;
use std::path::PathBuf;

use arrow_array::RecordBatchReader;

/// Where a dataset comes from.
pub enum Origin {
    /// A file, whose extension names its format; or a folder or a pattern of such files.
    Path(PathBuf),
    /// JSON Lines or a JSON list on standard input.
    Stdin,
    /// JSON Lines from anywhere else.
    Stream {
        /// What messages call it.
        name: String,
        /// Its bytes.
        reader: Box<dyn Read + Send>,
    },
    /// An Arrow table.
    Arrow(Box<dyn RecordBatchReader + Send>),
}
