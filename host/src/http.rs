//! Serves a router on an address that has no token, and keeps web pages away from it.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, HeaderValue, ORIGIN};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use hydrant_base::error::{FailedAt, Result};
use hydrant_origin::OriginGuard;
use hydrant_storage::runtime;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tower_service::Service;

/// Accepting fails while the process is out of descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves until the process ends, and returns the bound address.
///
/// `address` is `HOST:PORT` or a port of loopback, as the user gave it to `flag`. Each connection serves one request,
/// within `time_limit`.
pub fn serve(
    flag: &str,
    address: &str,
    routes: Router,
    time_limit: Duration,
) -> Result<SocketAddr> {
    let address = if address.parse::<u16>().is_ok() {
        format!("127.0.0.1:{address}")
    } else {
        address.into()
    };
    let context = format!("{flag}: cannot listen on {address}");
    let socket = runtime()?
        .block_on(TcpListener::bind(&address))
        .failed_at(&context)?;
    let bound = socket.local_addr().failed_at(&context)?;
    let guard = OriginGuard::new(&address, bound);
    let routes = routes.layer(from_fn_with_state(guard, refuse_web_pages));
    runtime()?.spawn(accept(socket, routes, time_limit));
    Ok(bound)
}

/// Not `axum::serve`, which lets a silent client keep its connection for ever.
async fn accept(socket: TcpListener, routes: Router, time_limit: Duration) {
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let routes = routes.clone();
        let service = service_fn(move |request| routes.clone().call(request));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(time_limit, connection));
    }
}

async fn refuse_web_pages(
    State(guard): State<OriginGuard>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name).map(HeaderValue::as_bytes);
    match guard.check(header(HOST), header(ORIGIN)) {
        Ok(()) => next.run(request).await,
        Err(foreign) => (StatusCode::FORBIDDEN, format!("{foreign}\n")).into_response(),
    }
}
