//! Downloads from loopback servers that misbehave.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpuroot::store::download::Downloader;
use sha2::{Digest, Sha256};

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
    WrongBytes,
}

pub struct Server {
    pub address: String,
    /// The path and first byte of each request.
    pub requests: Arc<Mutex<Vec<(String, usize)>>>,
}

fn contents() -> Vec<u8> {
    (0..5000u32).flat_map(u32::to_le_bytes).collect()
}

impl Server {
    pub fn start(script: &[Reply]) -> Self {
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
                std::thread::spawn(move || answer(reply, start, stream));
            }
        });
        server
    }

    fn starts(&self) -> Vec<usize> {
        self.requests.lock().unwrap().iter().map(|&(_, start)| start).collect()
    }
}

fn answer(reply: Reply, start: usize, mut stream: impl Write) -> std::io::Result<()> {
    let mut file = contents();
    let (status, start) = match reply {
        Reply::Status(status) => (status, file.len()),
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

const IDLE: Duration = Duration::from_secs(1);

/// Downloads the file into `dir` and checks its bytes. An error comes back as its message.
fn fetch_into(dir: &std::path::Path, server: &Server, retries: u64) -> Result<(), String> {
    let downloader = Downloader::with_patience(dir.to_owned(), false, IDLE, retries);
    let result = downloader.fetch(&server.address, "file", &hex::encode(Sha256::digest(contents())));
    assert_eq!(fs_err::read(dir.join("file")).ok(), result.is_ok().then(contents));
    result.map(drop).map_err(|error| format!("{error:#}"))
}

/// The first byte of each request that a successful download makes.
fn starts(script: &[Reply]) -> Vec<usize> {
    let server = Server::start(script);
    fetch_into(tempfile::tempdir().unwrap().path(), &server, 2).unwrap();
    server.starts()
}

#[test]
fn a_cut_or_stalled_download_resumes() {
    assert_eq!(starts(&[Reply::Cut(4000)]), [0, 4000, 8000, 12000, 16000]);
    assert_eq!(starts(&[Reply::Stall(300), Reply::Whole]), [0, 300]);
}

#[test]
fn a_server_that_ignores_ranges_starts_the_file_over() {
    assert_eq!(starts(&[Reply::Cut(700), Reply::IgnoreRange]), [0, 700]);
}

#[test]
fn a_busy_server_is_asked_again() {
    assert_eq!(starts(&[Reply::Status(429), Reply::Status(500), Reply::Whole]), [0, 0, 0]);
}

#[test]
fn only_idleness_times_out() {
    assert_eq!(starts(&[Reply::Trickle]), [0]);
}

#[test]
fn a_later_run_resumes_and_recovers_from_a_bad_start() {
    for (first, expected) in [(&contents()[..900], &[900][..]), (b"rubbish", &[7, 0]), (&[0; 30000], &[30000, 0])] {
        let dir = tempfile::tempdir().unwrap();
        fs_err::write(dir.path().join(".file.part"), first).unwrap();
        let server = Server::start(&[Reply::Whole]);
        fetch_into(dir.path(), &server, 0).unwrap();
        assert_eq!(server.starts(), expected);
    }
}

#[test]
fn a_lasting_failure_names_the_address_and_the_cause() {
    let causes = [
        (Reply::Status(404), "404"),
        (Reply::Status(503), "503"),
        (Reply::WrongBytes, "SHA-256"),
        (Reply::Cut(0), "broke off"),
        (Reply::Stall(0), "timed out"),
    ];
    for (reply, cause) in causes {
        let server = Server::start(&[reply]);
        let message = fetch_into(tempfile::tempdir().unwrap().path(), &server, 1).unwrap_err();
        assert!(message.contains(cause) && message.contains(&server.address), "{message}");
    }
}
