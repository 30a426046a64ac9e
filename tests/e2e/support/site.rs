//! A web server on loopback, which answers each request on a connection of its own.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

pub struct Site {
    pub url: String,
    state: Arc<Mutex<Content>>,
}

#[derive(Default)]
pub struct Content {
    /// By path, without the query.
    pub files: HashMap<String, Vec<u8>>,
    pub redirects: HashMap<String, String>,
    /// It tells versions and serves ranges.
    pub has_versions: bool,
    /// So many of the next replies break off half way.
    pub cuts: usize,
    /// The head of each request, in lower case.
    pub requests: Vec<String>,
    pub sent_bytes: usize,
}

impl Site {
    pub fn start(has_versions: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(Content {
                has_versions,
                ..Content::default()
            })),
        };
        let state = site.state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(connection, &state));
            }
        });
        site
    }

    pub fn content(&self) -> MutexGuard<'_, Content> {
        self.state.lock().unwrap()
    }

    /// Returns its URL.
    pub fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) -> String {
        self.content().files.insert(path.into(), bytes.into());
        format!("{}{path}", self.url)
    }
}

fn serve(mut connection: TcpStream, state: &Mutex<Content>) {
    let lines = BufReader::new(&connection).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()))
        .join("\n")
        .to_lowercase();
    let reply = state.lock().unwrap().reply(&head);
    // A client may hang up as soon as it has seen the version.
    let _ = connection.write_all(&reply);
}

impl Content {
    fn reply(&mut self, head: &str) -> Vec<u8> {
        self.requests.push(head.into());
        let path = head.split([' ', '?']).nth(1).unwrap_or_default();
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
        let (status, body) = match (self.redirects.get(path), self.files.get(path)) {
            (Some(target), _) => (format!("302 Found\r\nLocation: {target}"), &[][..]),
            (_, None) => ("404 Not Found".into(), &[][..]),
            (_, Some(file)) if !self.has_versions => ("200 OK".into(), &file[..]),
            (_, Some(file)) => {
                let tag = format!("\"{}\"", crc32fast::hash(file));
                let about = format!("\r\nAccept-Ranges: bytes\r\nETag: {tag}");
                match header("range: bytes=").and_then(|range| range.split_once('-')) {
                    _ if header("if-none-match: ") == Some(&tag) => {
                        ("304 Not Modified".into(), &[][..])
                    }
                    None => (format!("200 OK{about}"), &file[..]),
                    Some((first, last)) => (
                        format!(
                            "206 Partial Content{about}\r\nContent-Range: bytes {first}-{last}/{}",
                            file.len()
                        ),
                        &file[first.parse().unwrap()..=last.parse().unwrap()],
                    ),
                }
            }
        };
        let is_cut = self.cuts > 0 && !body.is_empty();
        let sent = &body[..body.len() >> u8::from(is_cut)];
        (self.cuts, self.sent_bytes) = (
            self.cuts - usize::from(is_cut),
            self.sent_bytes + sent.len(),
        );
        let head = format!(
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        [head.as_bytes(), sent].concat()
    }
}
