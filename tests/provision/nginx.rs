//! The distribution's nginx on loopback, set up as docs/ci.md says.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::LazyLock;
use std::time::Duration;

use crate::common::{Expect, Scratch, repository};

/// The token that the docs' configuration asks of writers.
pub const TOKEN: &str = "CHANGE-ME";

/// Where nginx is not installed, it is only unpacked: installing it would start a public server.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let installed = Path::new("/usr/sbin/nginx");
    if installed.exists() {
        return installed.to_owned();
    }
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("nginx");
    let unpack = |staging: &Path| {
        Scratch::new()
            .command("sh", "-c 'apt-get -qq download nginx && dpkg -x nginx_*.deb \"$0\"'")
            .arg(staging)
            .succeeds();
        Ok(())
    };
    gpuroot::store::ensure_dir(&dir, unpack).unwrap();
    dir.join("usr/sbin/nginx")
});

pub struct Nginx {
    /// Of the cache's folder.
    pub address: String,
    process: Child,
    dir: Scratch,
}

impl Nginx {
    pub fn start() -> Self {
        Self::start_in(Scratch::new(), "http", ";")
    }

    pub fn with_tls() -> Self {
        let dir = Scratch::new();
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        dir.command("openssl", request).succeeds();
        Self::start_in(dir, "https", "ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;")
    }

    fn start_in(dir: Scratch, scheme: &str, listening: &str) -> Self {
        let location = docs_block("nginx").replace("/srv", "srv");
        let socket = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path {name};"));
        let server = format!(
            "{} access_log access.log; server {{ listen {socket} {listening}\n{location} }}",
            temporary.concat()
        );
        dir.write(
            "nginx.conf",
            format!("daemon off; master_process off; pid pid; error_log error.log; events {{}} http {{ {server} }}"),
        );
        fs_err::create_dir_all(dir.path("srv/gpuroot")).unwrap();
        let process =
            dir.command(&*PROGRAM, &format!("-p {:?} -c nginx.conf -e error.log", dir.path(""))).spawn().unwrap();
        let mut nginx = Self { address: format!("{scheme}://{socket}/gpuroot"), process, dir };
        // It writes this file once it holds the port.
        while !nginx.dir.path("pid").exists() || TcpStream::connect(socket).is_err() {
            assert!(nginx.process.try_wait().unwrap().is_none(), "{}", nginx.dir.text("error.log"));
            std::thread::sleep(Duration::from_millis(10));
        }
        nginx
    }

    pub fn store(&self) -> PathBuf {
        self.dir.path("srv/gpuroot")
    }

    pub fn certificate(&self) -> PathBuf {
        self.dir.path("certificate.pem")
    }

    pub fn entries(&self) -> Vec<PathBuf> {
        fs_err::read_dir(self.store()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// How many requests of this method have come.
    pub fn count(&self, method: &str) -> usize {
        self.dir.text("access.log").matches(&format!("\"{method} ")).count()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// The first block in this language of docs/ci.md.
pub fn docs_block(language: &str) -> String {
    let docs = fs_err::read_to_string(repository("docs/ci.md")).unwrap();
    docs.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}
