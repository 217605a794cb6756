//! The cache that machines share.

use std::process::Command;

use gpuroot::env;

use crate::common::Expect;
use crate::machine::{Machine, SMALL_INSTALL, says, sources};
use crate::nginx::{Nginx, TOKEN};
use crate::server::{Reply, Server};

const LINK: &str = "link -v -arch sm_90 a.o -o out";

fn reading(m: &Machine, address: &str, line: &str) -> Command {
    let mut command = m.run(line);
    command.env(env::SHARED_CACHE.name(), address);
    command
}

fn writing(m: &Machine, address: &str, token: &str, line: &str) -> Command {
    let mut command = reading(m, address, line);
    command.env(env::SHARED_CACHE_WRITE.name(), "1").env(env::SHARED_CACHE_TOKEN.name(), token);
    command
}

/// A machine with `a.o`, and the image that it makes of that with no cache.
fn with_object() -> (Machine, Vec<u8>) {
    let m = Machine::with_tools();
    m.object("a", "KERNEL go(int *p) { *p *= 3; }");
    m.run(&format!("{LINK} --no-cache")).succeeds();
    let image = m.read("out");
    (m, image)
}

/// Links with an empty cache of its own, checks the image, and gives what was said.
#[track_caller]
fn relink((m, image): &(Machine, Vec<u8>), mut command: Command) -> String {
    fs_err::remove_file(m.path("out")).unwrap();
    m.run("cache clean").succeeds();
    let said = says(&mut command);
    assert!(m.read("out") == *image);
    said
}

#[test]
fn one_machine_builds_a_sysroot_and_the_next_takes_it() {
    let (nginx, first, second) = (Nginx::start(), Machine::with_tools(), Machine::with_tools());
    assert!(says(&mut writing(&first, &nginx.address, TOKEN, SMALL_INSTALL)).contains("Building builtins"));
    let said = says(&mut reading(&second, &nginx.address, SMALL_INSTALL));
    assert_eq!(said, "Took builtins for nvptx64-nvidia-cuda from the shared cache\n");
    second.matches_usual(2);
    second.run("verify").is_quiet();

    second.run("remove nvptx64-nvidia-cuda").succeeds();
    let [entry] = &nginx.entries()[..] else { panic!("one component makes one entry") };
    fs_err::write(entry, "rubbish").unwrap();
    let said = says(&mut reading(&second, &nginx.address, SMALL_INSTALL));
    assert!(said.contains("warning: ignoring a corrupt entry") && said.contains("Building builtins"), "{said}");
    second.matches_usual(2);
}

#[test]
fn sources_are_shared_too() {
    let (nginx, first, second) = (Nginx::start(), Machine::with_tools(), Machine::with_tools());
    let version = gpuroot::toolchain::sources_version(22);
    let downloads = first.home().join("cache/downloads");
    fs_err::create_dir_all(&downloads).unwrap();
    // It stands for the archive that apt left.
    let pack = |parent: &std::path::Path, top: &str| {
        let archive = downloads.join(format!("llvm-toolchain-22_{version}.orig.tar.xz"));
        first.command("tar", &format!("-C {parent:?} -cJf {archive:?} {top}")).env("XZ_OPT", "-0").succeeds();
    };
    [&first, &second].iter().for_each(|m| fs_err::remove_file(m.in_toolchains(&sources())).unwrap());
    first.write("top/libc/a.c", "int a;");
    pack(&first.path(""), "top");
    writing(&first, &nginx.address, TOKEN, "lock").refuses(&["orig.tar.xz: the SHA-256 of its files"]);
    pack(sources().parent().unwrap(), &gpuroot::store::file_name(&sources()));
    assert!(says(&mut writing(&first, &nginx.address, TOKEN, "lock")).contains("Fetching the sources"));
    reading(&second, &nginx.address, "lock").succeeds();
    assert_eq!(first.text("gpuroot.lock"), second.text("gpuroot.lock"));
}

#[test]
fn links_are_shared_but_only_written_when_asked() {
    let (nginx, first, second) = (Nginx::start(), with_object(), with_object());
    let said = relink(&first, reading(&first.0, &nginx.address, LINK));
    assert!(said.contains("ptxas") && !said.contains("warning:") && nginx.count("PUT") == 0, "{said}");
    let asked = nginx.count("GET");
    relink(&first, writing(&first.0, &nginx.address, TOKEN, &format!("{LINK} --offline")));
    assert_eq!((nginx.count("GET"), nginx.count("PUT")), (asked, 0));

    let said = relink(&first, writing(&first.0, &nginx.address, &format!("{TOKEN}\r\n"), LINK));
    assert!(!said.contains(TOKEN) && !said.contains("warning:"), "{said}");
    assert_eq!(relink(&second, reading(&second.0, &nginx.address, LINK)), "");
    // Another link, of the same units.
    let said = relink(&second, reading(&second.0, &nginx.address, &format!("{LINK} -u go")));
    assert!(said.contains("nvlink") && !said.contains("ptxas\""), "{said}");

    let mut entries = nginx.entries();
    let contents: Vec<_> = entries.iter().map(|entry| fs_err::read(entry).unwrap()).collect();
    entries.rotate_left(1);
    entries.iter().zip(contents).for_each(|(entry, another)| fs_err::write(entry, another).unwrap());
    assert_eq!(
        relink(&second, reading(&second.0, &nginx.address, LINK)).matches("warning: ignoring a corrupt").count(),
        1
    );
}

#[test]
fn a_refused_token_costs_a_warning_and_is_not_shown() {
    let (nginx, linked) = (Nginx::start(), with_object());
    let said = relink(&linked, writing(&linked.0, &format!("{}?key=secret", nginx.address), "secret", LINK));
    assert!(said.contains("warning: cannot write to") && said.contains("403") && !said.contains("secret"), "{said}");
    assert!(nginx.entries().is_empty() && nginx.count("PUT") == 1);
    let said = writing(&linked.0, &nginx.address, "sec\u{1}ret", LINK).refuses(&["GPUROOT_SHARED_CACHE_TOKEN"]);
    assert!(!said.contains("ret"), "{said}");
}

#[test]
fn a_faulty_server_costs_one_warning() {
    let linked = with_object();
    let link = |address: &str| {
        let mut command = writing(&linked.0, &address.replace("//", "//me:secret@"), "secret", LINK);
        command.env(env::SHARED_CACHE_TIMEOUT.name(), "1");
        command
    };
    let faults = [
        (Reply::Status(500), "500"),
        (Reply::WrongBytes, "corrupt"),
        (Reply::Cut(10), "broke off"),
        (Reply::SlowMiss, "too slow"),
        (Reply::Trickle, "too slow"),
        (Reply::Stall(10), "too slow"),
    ];
    for (reply, cause) in faults {
        let server = Server::start(&[reply]);
        let said = relink(&linked, link(&server.address));
        assert!(said.matches("warning:").count() == 1 && said.contains(cause) && !said.contains("secret"), "{said}");
        if let Reply::Stall(_) = reply {
            assert!(says(link(&server.address).args(["-u", "go"])).contains("was too slow"));
            assert_eq!(server.starts().len(), 1);
        }
    }
    let stopped = Nginx::start().address.clone();
    assert!(relink(&linked, link(&stopped)).contains("refused"));
}

#[test]
fn a_store_that_forbids_a_missing_key_is_still_filled() {
    let (setting, server) = (with_object(), Server::start(&[Reply::Status(403)]));
    let said = relink(&setting, writing(&setting.0, &server.address, TOKEN, LINK));
    // This one forbids the upload too, which shows that there was one.
    assert!(said.contains("cannot write to") && !said.contains("doing without"), "{said}");
}

#[test]
fn sources_that_are_not_the_pinned_ones_are_never_installed() {
    let (nginx, m) = (Nginx::start(), Machine::with_tools());
    let key = gpuroot::store::cache::Key::of(&("sources", sources().file_name()));
    m.write("tree/libc/other.cpp", "not from the release");
    m.command("tar", "-C tree -cf entry libc/other.cpp").succeeds();
    let packed = zstd::encode_all(&m.read("entry")[..], 0).unwrap();
    let seal = blake3::keyed_hash(blake3::Hash::from_hex(key.to_string()).unwrap().as_bytes(), &packed);
    fs_err::write(nginx.store().join(key.to_string()), [&packed[..], seal.as_bytes()].concat()).unwrap();
    fs_err::remove_file(m.in_toolchains(&sources())).unwrap();
    reading(&m, &nginx.address, "lock").refuses(&["cannot use an entry", "SHA-256 of its files", "cannot download"]);
    assert!(!m.in_toolchains(&sources()).exists());
}
