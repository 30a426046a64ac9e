//! Serves `/metrics` and `/healthz`.

mod exposition;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hydrant_origin::OriginGuard;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue, ORIGIN};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::ingest::{JobMetrics, Phase};
use hydrant_base::error::{FailedAt, Result};
use hydrant_base::sync::locked;
use hydrant_storage::runtime;

/// Each connection serves one request, within this time.
const CONNECTION_TIME: Duration = Duration::from_secs(10);
/// A commit that has taken this long is stuck.
const STUCK: Duration = Duration::from_secs(60);

pub struct Watched {
    pub table: String,
    pub source: String,
    pub job_metrics: Arc<JobMetrics>,
}

/// Serves until the process ends, and returns the bound address.
pub fn serve(address: &str, jobs: Vec<Watched>) -> Result<SocketAddr> {
    let address = if address.parse::<u16>().is_ok() {
        format!("127.0.0.1:{address}")
    } else {
        address.into()
    };
    let place = format!("--metrics: cannot listen on {address}");
    let socket = runtime()?
        .block_on(TcpListener::bind(&address))
        .failed_at(&place)?;
    let (bound, jobs) = (socket.local_addr().failed_at(&place)?, Arc::new(jobs));
    let (guard, started) = (OriginGuard::new(&address, bound), Instant::now());
    runtime()?.spawn(async move {
        loop {
            let Ok((stream, _)) = socket.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (jobs, guard) = (jobs.clone(), guard.clone());
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(answer(
                    &request, &guard, &jobs, started,
                )))
            });
            let connection = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(tokio::time::timeout(CONNECTION_TIME, connection));
        }
    });
    Ok(bound)
}

fn answer(
    request: &Request<Incoming>,
    guard: &OriginGuard,
    jobs: &[Watched],
    started: Instant,
) -> Response<String> {
    let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    let (status, body) = match request.uri().path() {
        _ if let Err(foreign) = guard.check(header(HOST), header(ORIGIN)) => {
            (StatusCode::FORBIDDEN, format!("{foreign}\n"))
        }
        "/metrics" => (StatusCode::OK, exposition::render(jobs, started)),
        "/healthz" => match jobs.iter().filter_map(ailment).collect::<String>() {
            ailments if ailments.is_empty() => (StatusCode::OK, "ok\n".into()),
            ailments => (StatusCode::SERVICE_UNAVAILABLE, ailments),
        },
        _ => (
            StatusCode::NOT_FOUND,
            "there are /metrics and /healthz\n".into(),
        ),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"),
    );
    response
}

fn ailment(
    Watched {
        table,
        source,
        job_metrics,
    }: &Watched,
) -> Option<String> {
    let is_stuck =
        locked(&job_metrics.publishing_since).is_some_and(|since| since.elapsed() > STUCK);
    let ailment = match *locked(&job_metrics.phase) {
        _ if locked(&job_metrics.overrun).is_some() => {
            "waits for a plugin that has overrun its timeout"
        }
        Phase::Starting => "is starting",
        Phase::Reconnecting => "cannot reach its source",
        Phase::Connected if is_stuck => "cannot commit",
        Phase::Connected | Phase::Standby | Phase::Ended => return None,
    };
    Some(format!("{table}/{source} {ailment}\n"))
}
