use scorebox_model::{Status, Trace};

use super::conventions::{self, SESSION_KEY};
use super::tree::Tree;

const NANOS_PER_MILLI: i64 = 1_000_000;

/// Completes a trace whose spans still have epoch times, working out what its format did not state.
pub(super) fn assemble(mut trace: Trace) -> Trace {
    let tree = Tree::of(&trace.spans);
    let roots = || tree.roots().map(|index| &trace.spans[index]);
    let start_ns = roots().map(|span| span.start_ns).min().unwrap_or(0);
    let end_ns = roots().map(|span| span.end_ns).collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max());
    if trace.state.is_empty() {
        let failed = roots().any(|span| span.status == Status::Error);
        trace.state = (if failed { "ERROR" } else { "OK" }).to_owned();
        let nanos = end_ns.filter(|_| start_ns > 0).map(|end_ns| end_ns.saturating_sub(start_ns));
        trace.duration_ms = trace.duration_ms.or(nanos.filter(|nanos| *nanos >= 0).map(|nanos| nanos as f64 / 1e6));
    }
    if trace.start_ms == 0 {
        trace.start_ms = start_ns / NANOS_PER_MILLI;
    }
    trace.session =
        trace.metadata.get(SESSION_KEY).cloned().or_else(|| trace.spans.iter().find_map(conventions::session));
    let origin = trace.start_ms.saturating_mul(NANOS_PER_MILLI);
    for span in &mut trace.spans {
        let times = [&mut span.start_ns].into_iter().chain(&mut span.end_ns);
        for time in times.chain(span.events.iter_mut().map(|event| &mut event.time_ns)) {
            *time = time.saturating_sub(origin);
        }
    }
    trace
}
