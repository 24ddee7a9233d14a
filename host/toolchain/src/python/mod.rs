//! Python sources.

use std::path::Path;

use crate::{Error, Options};

/// Builds the script `source`.
pub(crate) fn build(source: &Path, _options: &Options) -> Result<Vec<u8>, Error> {
    Err(Error::Source(format!("{}: Python sources cannot be built yet", source.display())))
}
