//! Serves a router on a thread of its own, so that no client can hold up the storage or a job.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, HeaderValue, ORIGIN};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use hydrant_base::error::{FailedAt, Result};
use hydrant_origin::OriginGuard;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tower_service::Service;

/// Accepting fails while the process is out of descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// Further ones wait to be accepted, and take no descriptor from a table.
const MAX_CONNECTIONS: usize = 256;
const HEADER_TIME: Duration = Duration::from_secs(10);

pub struct Listener {
    pub bound: SocketAddr,
    guard: OriginGuard,
    socket: TcpListener,
    runtime: Runtime,
}

impl Listener {
    /// `address` is `HOST:PORT` or a port of loopback, as the user gave it to `flag`.
    pub fn bind(flag: &str, address: &str) -> Result<Self> {
        let address = if address.parse::<u16>().is_ok() {
            format!("127.0.0.1:{address}")
        } else {
            address.into()
        };
        let context = format!("{flag}: cannot listen on {address}");
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .failed_at(&context)?;
        let socket = runtime
            .block_on(TcpListener::bind(&address))
            .failed_at(&context)?;
        let bound = socket.local_addr().failed_at(&context)?;
        Ok(Self {
            bound,
            guard: OriginGuard::new(&address, bound),
            socket,
            runtime,
        })
    }

    /// For routes that ask for no token.
    pub fn without_web_pages(&self, routes: Router) -> Router {
        routes.layer(from_fn_with_state(self.guard.clone(), refuse_web_pages))
    }

    /// Serves until the process ends, and returns the bound address. Each connection has one request, and `time_limit`.
    pub fn serve(self, routes: Router, time_limit: Duration) -> Result<SocketAddr> {
        let accept = move || {
            self.runtime
                .block_on(accept(self.socket, routes, time_limit))
        };
        let thread = std::thread::Builder::new()
            .name("http".into())
            .spawn(accept);
        thread
            .map(|_| self.bound)
            .failed_at("cannot start a thread")
    }
}

/// Not `axum::serve`, which lets a silent client keep its connection for ever.
async fn accept(socket: TcpListener, routes: Router, time_limit: Duration) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let routes = routes.clone();
        let service = service_fn(move |request| routes.clone().call(request));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIME)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            let _ = tokio::time::timeout(time_limit, connection).await;
            drop(permit);
        });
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
