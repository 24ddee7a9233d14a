//! Reading a dataset's rows and their traces.

use scorebox_data::{Mapper, Options, Origin};
use scorebox_model::{Row, Trace};

use crate::error::Result;

/// Passes each row of a dataset to `visit`, and returns the mapper, which has notes on the columns.
pub(crate) fn each_row(
    origin: Origin,
    options: &Options,
    mut visit: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<Mapper> {
    let (mut reader, mapper) = scorebox_data::open(origin, options)?;
    while let Some(batch) = reader.next_batch(1024, 4 << 20)? {
        (0..batch.len()).try_for_each(|index| visit(mapper.row(&batch, index)?))?;
    }
    Ok(mapper)
}

/// The row's trace, if it has one that can be read. Scorers have already reported one that cannot.
pub(crate) fn trace_of<'a>(row: &'a Row<'_>) -> Option<&'a Trace> {
    scorebox_data::trace_of(row).ok()?
}

/// The id under which a server would have `trace`.
pub(crate) fn mlflow_id(trace: &Trace) -> String {
    let is_bare = trace.id.len() == 32 && trace.id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_bare { format!("tr-{}", trace.id) } else { trace.id.clone() }
}
