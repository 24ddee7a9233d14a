//! Accepting connections, and letting the open requests finish at the end.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use scorebox_engine::{Allowance, Engine, Live};
use scorebox_suite::RunRequest;
use tokio::net::TcpListener;

use crate::body::READ_TIMEOUT;
use crate::door::Door;
use crate::options::ServeOptions;
use crate::service::Service;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);

/// Serves the scorers of `request` until the engine is stopped. False if requests were still open after the wait.
pub fn serve(engine: &Engine, request: &RunRequest, options: &ServeOptions) -> Result<bool> {
    let door = Door::new(options.address, &engine.setup.environment)?;
    let runtime = scorebox_http::runtime()?;
    // A suite's other keys are about its own dataset.
    let request = RunRequest { gates: Vec::new(), map: Default::default(), ..request.clone() };
    let live = Live::for_strangers(engine, &request, &options.boundary)?;
    let allowance = Allowance::new(&live, options.budget_period, None);
    let service = Arc::new(Service::new(live, door, options)?);

    runtime.block_on(async {
        let cannot_listen = || format!("cannot listen on {}; choose another --port or --host", options.address);
        let listener = TcpListener::bind(options.address).await.with_context(cannot_listen)?;
        (engine.monitor.notify)(&format!("Serving on http://{}", listener.local_addr()?));
        let connections = GracefulShutdown::new();
        engine.monitor.unless_stopped(accept(listener, &service, &connections, allowance)).await;
        Ok(tokio::time::timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_ok())
    })
}

async fn accept(
    listener: TcpListener,
    service: &Arc<Service>,
    connections: &GracefulShutdown,
    mut allowance: Allowance,
) {
    let mut http = http1::Builder::new();
    // A request whose client has left then still runs to its end, and so keeps its place in the queue until it has.
    http.half_close(true).timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(64 << 10);
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = seconds.tick() => {
                allowance.renew();
                continue;
            }
        };
        let Ok((stream, _)) = accepted else {
            // Such as having no descriptor left, which passes as connections close.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let service = service.clone();
        let answer = service_fn(move |request| {
            let service = service.clone();
            async move { Ok::<_, Infallible>(service.answer(request).await) }
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), answer)));
    }
}
