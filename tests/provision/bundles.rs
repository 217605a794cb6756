//! `export` and `import`.

use std::io::{Cursor, Read};

use gpuroot::provision::envelope::{self, Format};
use gpuroot::{env, store};

use crate::common::{Expect, Scratch};
use crate::machine::{BUILTINS, Machine, SYSROOTS};
use crate::nginx::Nginx;
use crate::server::{Reply, Server};

#[test]
fn a_bundle_serves_a_user_without_root_or_network_and_then_others_who_cannot_write() {
    let m = Machine::bare();
    let printed = Scratch::new().ok(&format!("export --with-cuda {:?}", m.path("all.tar.zst")));
    m.add_example();
    let run = |line: &str| m.run_unprivileged(line).env(env::OFFLINE.name(), "1").succeeds();
    run(&format!("import all.tar.zst --sha256 {}", &printed[..64]));
    run("lock");
    run("install --locked");
    run("cc -march=sm_90 -O2 hello.c -o first");
    m.matches_usual(2000);

    let moved = m.path("opt gpüroot");
    fs_err::rename(m.home(), &moved).unwrap();
    m.command("chmod", &format!("-R a-w {moved:?}")).succeeds();
    let lines =
        ["verify", "install --locked", "cc -march=sm_90 -O2 hello.c -o second", "cc -mcpu=gfx90a -O2 hello.c -o amd"];
    let outputs = lines.map(|line| m.run_unprivileged(line).env(env::HOME.name(), &moved).output().unwrap());
    let lacking = m.run_unprivileged("install --arch sm_121").env(env::HOME.name(), &moved).output().unwrap();
    m.command("chmod", &format!("-R u+w {moved:?}")).succeeds();
    assert!(outputs.iter().all(|output| output.status.success() && output.stderr.is_empty()), "{outputs:?}");
    assert!(String::from_utf8(lacking.stderr).unwrap().contains("ask its owner"));
    assert!(m.read("first") == m.read("second") && m.path("user/.cache/gpuroot/links").exists());
}

#[test]
fn a_bundle_is_reproducible_and_holds_nvidias_programs_only_when_asked() {
    let m = Machine::with_sysroots();
    m.run("export --without-llvm again.tar.zst").succeeds();
    assert!(m.read("again.tar.zst") == fs_err::read(&*SYSROOTS).unwrap());
    m.run("export default.tar.zst").succeeds();
    let mut archive =
        tar::Archive::new(envelope::open(std::fs::File::open(m.path("default.tar.zst")).unwrap()).unwrap());
    let names: Vec<_> =
        archive.entries().unwrap().map(|entry| store::file_name(&entry.unwrap().path().unwrap())).collect();
    assert_eq!(
        ["clang-22", "libc.a", "ptxas", "nvlink"].map(|name| names.contains(&name.into())),
        [true, true, false, false]
    );
}

#[test]
fn gzip_serves_too_and_tar_reads_it() {
    let (from, to) = (Machine::with_sysroots(), Machine::with_tools());
    from.run("remove amdgcn-amd-amdhsa").succeeds();
    from.run("export --without-llvm b.tar.gz").succeeds();
    assert!(from.command("tar", "-tzf b.tar.gz").is_quiet().starts_with("bundle.toml\n"));
    to.run(&format!("import --offline \"file://{}\"", from.path("b.tar.gz").display())).is_quiet();
    to.matches_usual(1000);
}

#[test]
fn export_refuses_what_it_cannot_do_and_overwrites_only_bundles() {
    let m = Machine::with_tools();
    m.write("thesis.tar.gz", "mine");
    m.run("export thesis.tar.gz").refuses(&["thesis.tar.gz exists and is not a bundle"]);
    m.run("export b.zip").refuses(&["b.zip", ".tar.zst"]);
    m.run("export b.tar.zst").refuses(&["no sysroot is installed"]);
    m.run("export b.tar.zst").env(env::CLANG.name(), "/my/clang").refuses(&["/my/clang", "adopted"]);
    assert!(m.text("thesis.tar.gz") == "mine" && !m.path("b.tar.zst").exists());
}

#[test]
fn a_damaged_or_foreign_bundle_installs_nothing() {
    let (m, whole) = (Machine::with_tools(), fs_err::read(&*SYSROOTS).unwrap());
    let mut plain = Vec::new();
    envelope::open(Cursor::new(&whole)).unwrap().read_to_end(&mut plain).unwrap();
    // Its own hash is right.
    let edited = |old: &str, new: &str| {
        let (at, mut file) = (memchr::memmem::find(&plain, old.as_bytes()).unwrap(), Cursor::new(Vec::new()));
        let parts = [&plain[..at], new.as_bytes(), &plain[at + new.len()..]];
        Format::Zstd.write(&mut file, |writer| Ok(parts.iter().try_for_each(|part| writer.write_all(part))?)).unwrap();
        file.into_inner()
    };
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let cases = [
        (Vec::new(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (flipped, "corrupt"),
        (edited("format = 1", "format = 2"), "the format is 2"),
        (edited("[\"nvptx64", "[\"../"), "cannot name a part"),
        (edited("!<arch>", "?"), "does not match its receipt"),
    ];
    for (bytes, cause) in cases {
        m.write("bad.tar.zst", bytes);
        m.run("import bad.tar.zst").refuses(&["cannot import bad.tar.zst", cause]);
    }
    m.run(&format!("import {:?} --sha256 {}", *SYSROOTS, "0".repeat(64))).refuses(&["SHA-256"]);
    assert!(!m.home().join("prefixes").exists());
}

#[test]
fn an_import_from_a_server_ends_verified_or_names_the_cause() {
    let (m, bundle) = (Machine::with_tools(), fs_err::read(&*SYSROOTS).unwrap());
    let import = |script: &[Reply], options: &str| {
        let server = Server::serving(bundle.clone(), script);
        let address = server.address.replace("//", "//me:secret@");
        let mut command = m.run(&format!("import {address}/b.tar.zst?key=secret {options}"));
        command.env(env::HTTP_RETRIES.name(), "2").env(env::HTTP_TIMEOUT.name(), "1");
        command
    };
    for (reply, options, cause) in [
        (Reply::WrongBytes, "", "did not write it"),
        (Reply::Status(500), "", "500"),
        (Reply::Whole, "--offline", "offline"),
    ] {
        assert!(!import(&[reply], options).refuses(&["b.tar.zst", cause]).contains("secret"));
    }
    assert!(!m.prefix().exists());
    import(&[Reply::Cut(5000), Reply::Status(429), Reply::Stall(100), Reply::IgnoreRange], "").is_quiet();
    m.run("verify").is_quiet();
}

#[test]
fn downloads_go_through_the_proxy() {
    let m = Machine::with_tools();
    let (origin, proxy) = (Server::start(&[Reply::Status(404)]), Server::start(&[Reply::Status(418)]));
    let mut import = m.run(&format!("import {}/b.tar.zst", origin.address));
    import.envs([("http_proxy", &*proxy.address), ("HTTP_PROXY", &proxy.address), ("no_proxy", ""), ("NO_PROXY", "")]);
    import.refuses(&["418"]);
    assert_eq!(*proxy.requests.lock().unwrap(), [(format!("{}/b.tar.zst", origin.address), 0)]);
    import.envs([("no_proxy", "127.0.0.1"), ("NO_PROXY", "127.0.0.1")]).refuses(&["404"]);
}

#[test]
fn tls_goes_by_the_systems_certificates() {
    let (m, nginx) = (Machine::with_tools(), Nginx::with_tls());
    fs_err::copy(&*SYSROOTS, nginx.store().join("b.tar.zst")).unwrap();
    let mut import = m.run(&format!("import {}/b.tar.zst", nginx.address));
    import.env(env::HTTP_RETRIES.name(), "0").refuses(&["certificate"]);
    import.env("SSL_CERT_FILE", nginx.certificate()).is_quiet();
    assert!(m.prefix().join(BUILTINS).exists());
}
