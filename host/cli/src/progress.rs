//! Progress bars and Ctrl-C for the commands that take a while.

use std::io::IsTerminal;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use scorebox_engine::{Engine, Meter, Reading};
use scorebox_model::text::grouped;

use crate::exit::Exit;
use crate::terminal;

const REDRAW: Duration = Duration::from_millis(150);
/// Without a terminal, as in CI, progress is a line this often.
const LOG_EVERY: Duration = Duration::from_secs(15);

/// Has Ctrl-C or SIGTERM ask the engine to stop, and a second one end the process.
pub fn stop_on_signal(engine: &Engine) {
    let stop = engine.monitor.stop.clone();
    // This fails if a handler is already there. Ctrl-C then acts like a kill, which a run survives.
    let _ = ctrlc::set_handler(move || {
        if stop.swap(true, Relaxed) {
            std::process::exit(Exit::Incomplete as i32);
        }
        terminal::note("Stopping; press Ctrl-C again to quit at once.");
    });
}

/// Runs `work`, showing the engine's progress, until it ends or a signal stops it.
pub fn watch<T>(engine: &Engine, work: impl FnOnce() -> T) -> T {
    stop_on_signal(engine);
    let (working, ended) = channel::<()>();
    let monitor = &engine.monitor;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut displays =
                [&monitor.scoring, &monitor.upload].map(|meter| Display { meter, bar: None, logged: Instant::now() });
            while ended.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                displays.iter_mut().for_each(Display::update);
            }
        });
        let _working = working;
        work()
    })
}

struct Display<'a> {
    meter: &'a Meter,
    bar: Option<ProgressBar>,
    logged: Instant,
}

impl Display<'_> {
    fn update(&mut self) {
        let Reading { activity, done, total } = self.meter.read();
        self.bar.take_if(|bar| bar.prefix() != activity || bar.position() > done);
        if activity.is_empty() {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let bar = terminal::BARS
                .add(ProgressBar::no_length().with_prefix(activity).with_style(style()).with_position(done));
            bar.reset_eta();
            bar
        });
        if total > 0 {
            bar.set_length(total.max(done));
        }
        bar.set_position(done);
        if !std::io::stderr().is_terminal() && self.logged.elapsed() > LOG_EVERY {
            self.logged = Instant::now();
            terminal::note(&format!("{activity} {}", describe(done, bar.length(), bar.per_sec(), bar.eta())));
        }
    }
}

fn style() -> ProgressStyle {
    let figures = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = out.write_str(&describe(state.pos(), state.len(), state.per_sec(), state.eta()));
    };
    ProgressStyle::with_template("{prefix:.bold} {bar:28.cyan/dim} {figures}")
        .expect("the template is valid")
        .with_key("figures", figures)
        .progress_chars("━╸─")
}

fn describe(done: u64, total: Option<u64>, rate: f64, left: Duration) -> String {
    let rate_text = if rate < 10.0 { format!("{rate:.1}") } else { grouped(rate as u64) };
    match total {
        Some(total) if rate > 0.0 => {
            format!("{} of {} rows, {rate_text}/s, {} left", grouped(done), grouped(total), HumanDuration(left))
        }
        Some(total) => format!("{} of {} rows", grouped(done), grouped(total)),
        None => format!("{} rows, {rate_text}/s", grouped(done)),
    }
}
