//! A server of named logs, with a password, paged reads and retention.
//!
//! A request is a line of words, and a reply a line of numbers.
//!
//! | Request | Reply |
//! |---|---|
//! | `LOGIN password` | 1, or 0 and the connection's end |
//! | `APPEND log count`, then each entry's length on a line, and its bytes | An empty line |
//! | `BOUNDS log` | The oldest offset, and the one after the newest |
//! | `FETCH log from most waitMillis` | A count, then each entry's offset, time and length on a line, and its bytes |
//! | `DROP log before` | An empty line |

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Condvar, LazyLock, Mutex};
use std::time::{Duration, SystemTime};

pub const PASSWORD: &str = "open-sesame";

/// One server for all tests, since the kit gives each log a name of its own.
pub static ADDRESS: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            // The kit kills its children, so any connection may end in an error.
            std::thread::spawn(move || serve(&socket).ok());
        }
    });
    address
});

static LOGS: LazyLock<Mutex<HashMap<String, Log>>> = LazyLock::new(Mutex::default);
static APPENDED: Condvar = Condvar::new();

#[derive(Default)]
struct Log {
    oldest: usize,
    /// With their times.
    entries: Vec<(u128, Vec<u8>)>,
}

fn serve(mut socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut requests = BufReader::new(socket);
    if line(&mut requests)? != format!("LOGIN {PASSWORD}") {
        return socket.write_all(b"0\n");
    }
    socket.write_all(b"1\n")?;
    loop {
        socket.write_all(&answer(&mut requests)?)?;
    }
}

fn answer(requests: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let request = line(requests)?;
    let words: Vec<_> = request.split(' ').collect();
    let (name, numbers) = (
        words[1],
        words[2..].iter().map(|word| word.parse().unwrap()),
    );
    match (words[0], &numbers.collect::<Vec<usize>>()[..]) {
        ("APPEND", &[count]) => {
            let entries: io::Result<Vec<_>> = (0..count).map(|_| entry(requests)).collect();
            let entries = entries?;
            with_log(name, |log| log.entries.extend(entries));
            APPENDED.notify_all();
        }
        ("DROP", &[before]) => with_log(name, |log| log.oldest = log.oldest.max(before)),
        ("BOUNDS", []) => {
            return Ok(with_log(name, |log| {
                format!("{} {}\n", log.oldest, log.entries.len())
            })
            .into());
        }
        ("FETCH", &[from, most, wait]) => {
            return fetch(name, from, most, Duration::from_millis(wait as u64));
        }
        _ => panic!("not a request: {request}"),
    }
    Ok("\n".into())
}

fn fetch(name: &str, from: usize, most: usize, wait: Duration) -> io::Result<Vec<u8>> {
    let has_none = |logs: &mut HashMap<String, Log>| {
        logs.get(name).is_none_or(|log| log.entries.len() <= from)
    };
    drop(APPENDED.wait_timeout_while(LOGS.lock().unwrap(), wait, has_none));
    with_log(name, |log| {
        let page = log
            .entries
            .iter()
            .enumerate()
            .skip(from.max(log.oldest))
            .take(most);
        let mut reply = format!("{}\n", page.len()).into_bytes();
        for (offset, (time, bytes)) in page {
            writeln!(reply, "{offset} {time} {}", bytes.len())?;
            reply.extend(bytes);
        }
        Ok(reply)
    })
}

fn with_log<T>(name: &str, work: impl FnOnce(&mut Log) -> T) -> T {
    work(LOGS.lock().unwrap().entry(name.into()).or_default())
}

fn entry(requests: &mut impl BufRead) -> io::Result<(u128, Vec<u8>)> {
    let mut bytes = vec![0; line(requests)?.parse().unwrap()];
    requests.read_exact(&mut bytes)?;
    Ok((SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis(), bytes))
}

fn line(requests: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    requests.read_line(&mut line)?;
    Ok(line
        .strip_suffix('\n')
        .ok_or(io::ErrorKind::UnexpectedEof)?
        .into())
}
