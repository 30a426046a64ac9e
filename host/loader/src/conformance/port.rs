//! A loopback port that stays free while nothing listens on it, as between a kill and the next connect.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixDatagram};

/// Below those that Linux hands to any program that asks for a free one.
const PORTS: Range<u16> = 20_000..32_768;
const TRIES: usize = 100;

pub struct ReservedPort {
    pub address: SocketAddr,
    /// Its name keeps other runs of the kit away, and goes with the process.
    _lock: UnixDatagram,
}

impl ReservedPort {
    pub fn new() -> io::Result<Self> {
        let reserve = || Self::at(fastrand::u16(PORTS));
        (1..TRIES).fold(reserve(), |reserved, _| reserved.or_else(|_| reserve()))
    }

    fn at(port: u16) -> io::Result<Self> {
        let name = unix::SocketAddr::from_abstract_name(format!("hydrant-kit-port-{port}"))?;
        let lock = UnixDatagram::bind_addr(&name)?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        drop(TcpListener::bind(address)?);
        Ok(Self {
            address,
            _lock: lock,
        })
    }
}

#[cfg(test)]
#[test]
fn a_reserved_port_is_not_reserved_again() {
    let reserved = ReservedPort::new().unwrap();
    let again = ReservedPort::at(reserved.address.port());
    assert!(again.is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse));
}
