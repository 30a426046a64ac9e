//! The loopback proxies that stand for `${proxy:HOST:PORT}`, through which the kit cuts and stalls connections.
//!
//! Each target has one proxy for the whole run, so two sources on one server have the same address. A fault applies to
//! all of them at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::thread::JoinHandle;

use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::locked;

use super::port::ReservedPort;

const RELAY_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Proxies {
    by_target: RefCell<BTreeMap<String, Proxy>>,
    network: Arc<Network>,
}

struct Proxy {
    port: ReservedPort,
    target: Vec<SocketAddr>,
    /// `None` during an outage.
    acceptor: Option<Acceptor>,
}

/// The thread that listens. Dropping it closes the port.
struct Acceptor {
    address: SocketAddr,
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Network {
    state: Mutex<State>,
    resumed: Condvar,
}

#[derive(Default)]
struct State {
    links: Vec<Weak<Link>>,
    accepted: u64,
    cut_replies: u64,
    is_stalled: bool,
    /// How many more bytes servers may send before a connection is cut.
    bytes_until_cut: Option<usize>,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Request,
    Reply,
}

impl Proxies {
    /// The address of the proxy for `HOST:PORT`, which is started on first use.
    pub fn address_for(&self, target: &str) -> Result<SocketAddr> {
        let mut by_target = self.by_target.borrow_mut();
        if let Some(proxy) = by_target.get(target) {
            return Ok(proxy.port.address);
        }
        let resolved: Vec<_> = target
            .to_socket_addrs()
            .map_err(|error| Error::usage(format!("\"{target}\" is no HOST:PORT: {error}")))?
            .collect();
        let port = ReservedPort::new().failed_at("the kit's proxy finds no port")?;
        let address = port.address;
        let acceptor = Acceptor::start(address, &resolved, &self.network)?;
        let proxy = Proxy {
            port,
            target: resolved,
            acceptor: Some(acceptor),
        };
        by_target.insert(target.into(), proxy);
        Ok(address)
    }

    pub fn is_empty(&self) -> bool {
        self.by_target.borrow().is_empty()
    }

    /// How many connections have been made to them so far.
    pub fn accepted(&self) -> u64 {
        locked(&self.network.state).accepted
    }

    /// As when the server is down: every connection ends, and new ones are refused.
    pub fn cut(&self) {
        for proxy in self.by_target.borrow_mut().values_mut() {
            proxy.acceptor = None;
        }
        let links = std::mem::take(&mut locked(&self.network.state).links);
        links
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|link| link.cut());
    }

    /// Ends one connection in the middle of a reply, after servers have sent this many more bytes.
    pub fn cut_after(&self, bytes: usize) {
        locked(&self.network.state).bytes_until_cut = Some(bytes);
    }

    /// How often [`Self::cut_after`] has taken effect so far.
    pub fn cut_replies(&self) -> u64 {
        locked(&self.network.state).cut_replies
    }

    /// Connections stay open, and nothing passes.
    pub fn stall(&self) {
        locked(&self.network.state).is_stalled = true;
    }

    /// Ends any fault. What a stall has held back is delivered.
    pub fn restore(&self) -> Result<()> {
        let mut state = locked(&self.network.state);
        (state.is_stalled, state.bytes_until_cut) = (false, None);
        drop(state);
        self.network.resumed.notify_all();
        for proxy in self.by_target.borrow_mut().values_mut() {
            if proxy.acceptor.is_none() {
                proxy.acceptor = Some(Acceptor::start(
                    proxy.port.address,
                    &proxy.target,
                    &self.network,
                )?);
            }
        }
        Ok(())
    }
}

impl Acceptor {
    fn start(address: SocketAddr, target: &[SocketAddr], network: &Arc<Network>) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .failed_at(format!("the kit's proxy cannot listen on {address}"))?;
        let is_closing = Arc::new(AtomicBool::new(false));
        let (target, network, must_close) = (target.to_vec(), network.clone(), is_closing.clone());
        let thread = std::thread::spawn(move || {
            let clients = listener
                .incoming()
                .take_while(|_| !must_close.load(Ordering::SeqCst));
            for client in clients.flatten() {
                locked(&network.state).accepted += 1;
                if let Err(error) = network.link(client, &target) {
                    tracing::debug!("the proxy cannot reach {target:?}: {error}");
                }
            }
        });
        Ok(Self {
            address,
            is_closing,
            thread: Some(thread),
        })
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.is_closing.store(true, Ordering::SeqCst);
        // Only a connection wakes the thread.
        if TcpStream::connect(self.address).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

impl Network {
    fn link(self: &Arc<Self>, client: TcpStream, target: &[SocketAddr]) -> io::Result<()> {
        let server = TcpStream::connect(target)?;
        // The proxy must add no delay, since calls are timed through it.
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let link = Arc::new(Link { client, server });
        let mut state = locked(&self.state);
        state.links.retain(|link| link.strong_count() > 0);
        state.links.push(Arc::downgrade(&link));
        for direction in [Direction::Request, Direction::Reply] {
            let (network, link) = (self.clone(), link.clone());
            std::thread::Builder::new().spawn(move || {
                if network.relay(&link, direction).is_err() {
                    link.cut();
                }
            })?;
        }
        Ok(())
    }

    fn relay(&self, link: &Link, direction: Direction) -> io::Result<()> {
        let (mut from, mut to) = match direction {
            Direction::Request => (&link.client, &link.server),
            Direction::Reply => (&link.server, &link.client),
        };
        let mut buffer = vec![0; RELAY_BYTES];
        loop {
            let count = from.read(&mut buffer)?;
            let admitted = self.admit(count, direction);
            to.write_all(&buffer[..admitted])?;
            if admitted < count {
                return Err(io::ErrorKind::ConnectionAborted.into());
            } else if count == 0 {
                return to.shutdown(Shutdown::Write);
            }
        }
    }

    /// Waits a stall out, and says how many of these bytes may pass.
    fn admit(&self, count: usize, direction: Direction) -> usize {
        let mut state = self
            .resumed
            .wait_while(locked(&self.state), |state| state.is_stalled)
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        match state.bytes_until_cut {
            Some(left) if direction == Direction::Reply => {
                state.bytes_until_cut = left.checked_sub(count);
                state.cut_replies += u64::from(left < count);
                count.min(left)
            }
            _ => count,
        }
    }
}

impl Link {
    fn cut(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

#[cfg(test)]
#[test]
fn a_reply_is_cut_at_the_chosen_byte_and_an_outage_refuses_until_it_is_over() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxies = Proxies::default();
    let target = server.local_addr().unwrap().to_string();
    let address = proxies.address_for(&target).unwrap();
    let reply = || {
        let client = TcpStream::connect(address)?;
        server.accept()?.0.write_all(b"0123456789")?;
        io::read_to_string(client)
    };
    proxies.cut_after(4);
    assert_eq!(reply().unwrap(), "0123");
    assert_eq!(reply().unwrap(), "0123456789");
    assert_eq!(proxies.cut_replies(), 1);
    proxies.cut();
    assert_eq!(
        reply().unwrap_err().kind(),
        io::ErrorKind::ConnectionRefused
    );
    proxies.restore().unwrap();
    assert_eq!(reply().unwrap(), "0123456789");
    assert!(proxies.address_for("no-port").is_err());
}
