//! A `hydrant run` or `hydrant serve` in the background.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Sandbox;

const CONSOLE: &str = "are at http://";

/// Killed when it is dropped.
pub struct Host {
    process: Child,
    log: PathBuf,
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Host {
    /// Runs the sandbox's `spec.json`.
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_with(sandbox, &[])
    }

    pub fn start_with(sandbox: &Sandbox, options: &[&str]) -> Self {
        Self::spawn(sandbox, options, Stdio::null())
    }

    pub fn reading(sandbox: &Sandbox, input: impl Into<Stdio>) -> Self {
        Self::spawn(sandbox, &[], input.into())
    }

    /// A command that serves the console, once it does.
    pub fn serving(sandbox: &Sandbox, command: &mut Command) -> Self {
        let mut host = Self::of_command(sandbox, command.stdin(Stdio::null()));
        host.wait_for_log(CONSOLE);
        host
    }

    fn spawn(sandbox: &Sandbox, options: &[&str], input: Stdio) -> Self {
        Self::of_command(
            sandbox,
            sandbox
                .command(&["run", "spec.json"])
                .args(options)
                .stdin(input),
        )
    }

    fn of_command(sandbox: &Sandbox, command: &mut Command) -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let log = sandbox.path(&format!(
            "host-{}.log",
            STARTED.fetch_add(1, Ordering::Relaxed)
        ));
        let file = File::create(&log).unwrap();
        let process = command
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self { process, log }
    }

    pub fn listening(sandbox: &Sandbox) -> Self {
        let mut host = Self::start(sandbox);
        host.wait_for_log("listening on");
        host
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        wait_until(text, || {
            self.status().is_some() || self.log().contains(text)
        });
        assert!(self.log().contains(text), "{}", self.log());
    }

    /// The exit status, or -1 for a death by a signal.
    pub fn status(&mut self) -> Option<i32> {
        self.process
            .try_wait()
            .unwrap()
            .map(|status| status.code().unwrap_or(-1))
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.process.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    #[track_caller]
    pub fn exits(&mut self, status: i32) {
        wait_until("the host exits", || self.status().is_some());
        assert_eq!(self.status(), Some(status), "{}", self.log());
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal("TERM");
        self.exits(0);
    }

    /// The last that its log names.
    pub fn address(&self) -> String {
        self.log()
            .split("listening on ")
            .last()
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .into()
    }

    /// The status and the JSON reply.
    pub fn request(&self, method_and_path: &str, body: impl AsRef<[u8]>) -> (u16, Value) {
        self.request_with(method_and_path, "", body)
    }

    /// Each header ends in CRLF.
    pub fn request_with(
        &self,
        method_and_path: &str,
        headers: &str,
        body: impl AsRef<[u8]>,
    ) -> (u16, Value) {
        let (status, reply) = exchange(&self.address(), method_and_path, headers, body.as_ref());
        (status, serde_json::from_str(&reply).unwrap_or_default())
    }

    pub fn console_address(&self) -> String {
        let log = self.log();
        log.split(CONSOLE)
            .last()
            .unwrap()
            .split('/')
            .next()
            .unwrap()
            .into()
    }

    /// The status and the text of a page of `--metrics`.
    pub fn monitor(&self, path: &str) -> (u16, String) {
        self.monitor_with(path, "")
    }

    pub fn monitor_with(&self, path: &str, headers: &str) -> (u16, String) {
        let log = self.log();
        let address = log
            .split("serving http://")
            .last()
            .unwrap()
            .split('/')
            .next()
            .unwrap();
        exchange(address, &format!("GET {path}"), headers, b"")
    }
}

fn exchange(address: &str, method_and_path: &str, headers: &str, body: &[u8]) -> (u16, String) {
    let reply = Reply::read(send(address, method_and_path, headers, body));
    (reply.status, reply.body)
}

/// Each header ends in CRLF. `Host` is the address, unless they have another.
pub fn send(address: &str, method_and_path: &str, headers: &str, body: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    let host = if headers.starts_with("Host:") {
        String::new()
    } else {
        format!("Host: {address}\r\n")
    };
    let head = format!(
        "{method_and_path} HTTP/1.1\r\n{host}Connection: close\r\n{headers}Content-Length: {}\r\n\r\n",
        body.len()
    );
    // In one piece, since a server that refuses the head closes at once, and a later write would reset the connection.
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
    stream
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
