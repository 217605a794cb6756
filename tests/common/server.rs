//! A loopback server that misbehaves to a script.

#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// What the server does with one request. The last reply of a script answers all later ones.
#[derive(Clone, Copy)]
pub enum Reply {
    Whole,
    /// Promises the rest of the file, and hangs up after this many bytes.
    Cut(usize),
    /// Sends this many bytes, and then nothing.
    Stall(usize),
    IgnoreRange,
    Trickle,
    Status(u16),
    /// Says after a while that there is no such file.
    SlowMiss,
    WrongBytes,
}

pub struct Server {
    pub address: String,
    /// The path and first byte of each request.
    pub requests: Arc<Mutex<Vec<(String, usize)>>>,
}

pub fn contents() -> Vec<u8> {
    (0..5000u32).flat_map(u32::to_le_bytes).collect()
}

impl Server {
    pub fn start(script: &[Reply]) -> Self {
        Self::serving(contents(), script)
    }

    /// Has `file` at every path.
    pub fn serving(file: Vec<u8>, script: &[Reply]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (script, requests) = (script.to_vec(), server.requests.clone());
        std::thread::spawn(move || {
            for (count, stream) in listener.incoming().flatten().enumerate() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let start = head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-'));
                let start = start.map_or(0, |start| start.parse().unwrap());
                requests.lock().unwrap().push((head[0].split(' ').nth(1).unwrap().to_owned(), start));
                let reply = script[count.min(script.len() - 1)];
                let file = file.clone();
                std::thread::spawn(move || answer(file, reply, start, stream));
            }
        });
        server
    }

    pub fn starts(&self) -> Vec<usize> {
        self.requests.lock().unwrap().iter().map(|&(_, start)| start).collect()
    }
}

fn answer(mut file: Vec<u8>, reply: Reply, start: usize, mut stream: impl Write) -> std::io::Result<()> {
    let (status, start) = match reply {
        Reply::Status(status) => (status, file.len()),
        Reply::SlowMiss => {
            std::thread::sleep(IDLE * 4 / 5);
            (404, file.len())
        }
        Reply::IgnoreRange => (200, 0),
        _ if start >= file.len() => (416, file.len()),
        _ => (if start > 0 { 206 } else { 200 }, start),
    };
    if let Reply::WrongBytes = reply {
        file.reverse();
    }
    let (size, body) = (file.len(), &file[start..]);
    let range = format!("Content-Range: bytes {start}-{}/{size}", size - 1);
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n{range}\r\nContent-Length: {}\r\n\r\n", body.len())?;
    match reply {
        Reply::Cut(count) => stream.write_all(&body[..count.min(body.len())]),
        Reply::Stall(count) => stream.write_all(&body[..count]).map(|()| std::thread::sleep(IDLE * 10)),
        Reply::Trickle => body.chunks(1000).try_for_each(|chunk| {
            std::thread::sleep(IDLE / 10);
            stream.write_all(chunk)
        }),
        _ => stream.write_all(body),
    }
}

/// How long a client should wait for a byte.
pub const IDLE: Duration = Duration::from_secs(1);
