//! What the release with format 1 wrote still opens. The files in `released/` are its own.

use gpuroot::provision::envelope::{self, Format};
use gpuroot::{env, store};

use crate::common::{Expect, repository};
use crate::machine::{Machine, SMALL_INSTALL, says};

const COMMIT: &str = "bf13e81";

fn written(name: &str) -> String {
    fs_err::read_to_string(repository(&format!("tests/provision/released/{name}"))).unwrap()
}

fn brings_the_lock_up_to_date(m: &Machine) {
    let before = m.text("gpuroot.lock");
    m.run("install --locked").refuses(&["gpuroot.lock is out of date", "other recipes", "run `gpuroot lock`"]);
    m.run("lock --offline").succeeds();
    let after = m.text("gpuroot.lock");
    let changed: Vec<_> = before.split("[[input]]").filter(|input| !after.contains(input)).collect();
    assert!(matches!(changed[..], [only] if only.contains("kind = \"recipes\"")), "{changed:?}");
    m.run("install --locked --offline").succeeds();
}

fn builds_the_bundles_sysroot_again(m: &Machine, bundle: &str) {
    assert!(says(&mut m.run(&format!("import --offline {bundle}"))).contains("built again"));
    m.matches_usual(1);
    m.run("verify").is_quiet();
}

#[test]
fn its_lock_keeps_every_pin() {
    let m = Machine::with_tools();
    ["gpuroot.toml", "gpuroot.lock"].into_iter().for_each(|name| m.write(name, written(name)));
    brings_the_lock_up_to_date(&m);
}

/// Its sysroot is LLVM's code, which is not kept here, so the bundle has its manifest and today's parts.
#[test]
fn its_bundle_is_taken() {
    let (from, to) = (Machine::with_tools(), Machine::with_tools());
    from.run(SMALL_INSTALL).succeeds();
    from.run("export --without-llvm new.tar.zst").succeeds();
    tar::Archive::new(envelope::open(std::fs::File::open(from.path("new.tar.zst")).unwrap()).unwrap())
        .unpack(from.path("parts"))
        .unwrap();
    from.write("parts/bundle.toml", written("bundle.toml"));
    from.command("sh", "-c 'cd parts && tar -cf ../old.tar *'").succeeds();
    let pack = |writer: &mut dyn std::io::Write| Ok(writer.write_all(&from.read("old.tar"))?);
    store::write_with(&to.path("old.tar.zst"), |file| Format::Zstd.write(file, pack)).unwrap();
    builds_the_bundles_sysroot_again(&to, "old.tar.zst");
}

#[test]
#[ignore = "builds the release from the repository's history, which takes minutes"]
fn its_home_lock_and_whole_bundle_serve() {
    let (m, other) = (Machine::with_tools(), Machine::bare());
    m.command("git", &format!("-C {:?} archive -o {:?} {COMMIT}", repository(""), m.path("old.tar"))).succeeds();
    m.command("tar", "-xf old.tar --one-top-level").succeeds();
    m.command(env!("CARGO"), "build --locked --manifest-path old/Cargo.toml --target-dir old/target").succeeds();
    m.write("gpuroot.toml", written("gpuroot.toml"));
    for line in ["lock", "install --locked", "export --with-cuda old.tar.zst"] {
        m.run_program(&m.path("old/target/debug/gpuroot"), line).env(env::OFFLINE.name(), "1").succeeds();
    }
    assert!(!m.prefix().exists(), "the old sysroot would be used");
    brings_the_lock_up_to_date(&m);
    m.matches_usual(1);
    builds_the_bundles_sysroot_again(&other, &format!("{:?}", m.path("old.tar.zst")));
}
