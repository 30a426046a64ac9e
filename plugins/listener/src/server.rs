//! The accept loop. All connections share one thread, so a slow or idle one costs only its socket.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hydrant_plugin::{Error, Result};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HeaderMap};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{RwLock, oneshot};
use tokio::time::{sleep, timeout};

use crate::body::{self, Share};
use crate::connections::{Activity, Connections};
use crate::{Reply, Request, Responder, Settings};

/// A connection that sends no request for this long is closed.
const IDLE_TIME: Duration = Duration::from_secs(120);
/// How long a stop waits for requests under way. A reply that is cut off only makes its sender retry.
const STOP_TIME: Duration = Duration::from_secs(2);
/// Accepting fails while the process is out of descriptors.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);

/// Listens until it is dropped. The drop joins its thread and drops the handler.
pub struct Listener {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Shared {
    settings: Settings,
    handler: Box<dyn Fn(Request, Responder) + Send + Sync>,
    held_bytes: AtomicUsize,
    /// Each request under way holds a read lock, and a stop takes the write lock.
    under_way: RwLock<()>,
}

impl Listener {
    /// Binds the address and starts serving.
    pub fn start(settings: Settings, handler: impl Fn(Request, Responder) + Send + Sync + 'static) -> Result<Self> {
        let address = settings.checked_address()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = runtime.block_on(TcpListener::bind(address)).map_err(|error| {
            Error::stop(format!("cannot listen on {address}: {error}; free it or set another \"listen\""))
        })?;
        let address = socket.local_addr()?;
        let handler = Box::new(handler);
        let shared =
            Arc::new(Shared { settings, handler, held_bytes: AtomicUsize::new(0), under_way: RwLock::new(()) });
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("listener".into()).spawn(move || {
            runtime.block_on(async {
                let accepting = tokio::spawn(accept(socket, shared.clone()));
                let _ = stopped.await;
                accepting.abort();
                let _ = timeout(STOP_TIME, shared.under_way.write()).await;
            });
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    /// The bound address, with the real port if the setting gave 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // The panic hook has logged any panic.
            let _ = thread.join();
        }
    }
}

async fn accept(socket: TcpListener, shared: Arc<Shared>) {
    let mut connections = Connections::default();
    loop {
        match socket.accept().await {
            Ok((stream, _)) => {
                connections.admit(|activity| tokio::spawn(serve(stream, shared.clone(), activity)).abort_handle());
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                connections.close_quietest();
                sleep(ACCEPT_BACK_OFF).await;
            }
        }
    }
}

async fn serve(stream: TcpStream, shared: Arc<Shared>, activity: Activity) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| async {
        activity.note();
        Ok::<_, Infallible>(answer(request, &shared).await.into_response())
    });
    let mut connection = http1::Builder::new();
    connection.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    if let Err(error) = connection.serve_connection(TokioIo::new(stream), service).await {
        tracing::debug!("a connection ended: {error}");
    }
}

async fn answer(request: hyper::Request<Incoming>, shared: &Shared) -> Reply {
    let _under_way = shared.under_way.read().await;
    let (head, mut incoming) = request.into_parts();
    let mut share = Share::of(&shared.held_bytes);
    let body = if is_authorised(&head.headers, &shared.settings) {
        body::read(&mut incoming, &shared.settings, &mut share).await
    } else {
        Err(Reply::error(StatusCode::UNAUTHORIZED, "token", "send the spec's token as \"Authorization: Bearer TOKEN\""))
    };
    match body {
        Ok(body) => {
            let (responder, reply) = oneshot::channel();
            let received = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
            (shared.handler)(Request { head, body, received }, Responder(responder));
            reply.await.unwrap_or_else(|_| Reply::try_later("stopping", "the host is stopping or cannot store input"))
        }
        Err(refusal) => {
            drop(share);
            body::discard(&mut incoming).await;
            refusal
        }
    }
}

fn is_authorised(headers: &HeaderMap, settings: &Settings) -> bool {
    let Some(token) = &settings.token else { return true };
    let sent = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    sent.is_some_and(|(scheme, sent)| {
        scheme.eq_ignore_ascii_case(b"Bearer ") && bool::from(sent.ct_eq(token.expose().as_bytes()))
    })
}
