//! `install`, `import` and `link`, killed at seeded moments or out of room.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use gpuroot::store;

use crate::common::{Expect, GPUROOT};
use crate::machine::{Machine, SMALL_INSTALL, SYSROOTS};

/// A command, and a machine on which it has run to its end once.
struct Job {
    m: Machine,
    line: String,
    time: Duration,
    /// What a link writes.
    image: Option<Vec<u8>>,
}

impl Job {
    fn install() -> Self {
        Self::new(Machine::with_tools(), SMALL_INSTALL.into())
    }

    fn import() -> Self {
        Self::new(Machine::with_tools(), format!("import {:?}", *SYSROOTS))
    }

    fn link() -> Self {
        let m = Machine::with_tools();
        m.object("a", &(0..20).map(|n| format!("KERNEL go{n}(int *p) {{ p[{n}] /= *p; }}")).collect::<String>());
        Self::new(m, "link -arch sm_90 a.o -o out".into())
    }

    fn new(m: Machine, line: String) -> Self {
        let mut command = m.run(&line);
        let started = Instant::now();
        command.succeeds();
        Self { time: started.elapsed(), image: std::fs::read(m.path("out")).ok(), m, line }
    }

    fn undo(&self) {
        ["prefixes", "cache"].iter().for_each(|dir| store::remove_dir(&self.m.home().join(dir)).unwrap());
        store::remove_file(&self.m.path("out")).unwrap();
    }

    /// Checks that all that passes for complete is, and that the next run finishes the job.
    #[track_caller]
    fn recovers(&self) {
        let m = &self.m;
        if let Some(image) = &self.image {
            assert!(!m.path("out").exists() || m.read("out") == *image);
            m.run(&self.line).is_quiet();
            return assert!(m.read("out") == *image);
        }
        let passes_for_complete = m.run("list").is_quiet().contains("sysroot");
        if passes_for_complete {
            m.run("verify").is_quiet();
        }
        m.run(&self.line).succeeds();
        m.matches_usual(2);
    }

    /// Kills it, with all that it started, at moments that are spread over its run and a little beyond.
    fn survives_kills(&self, count: u32) {
        let (mut random, mut cut_short) = (fastrand::Rng::with_seed(7), 0);
        for round in 0..count {
            self.undo();
            let mut child = self.m.run(&self.line).process_group(0).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(self.time.mul_f64(1.1 * (f64::from(round) + random.f64()) / f64::from(count)));
            // Until the child is waited for, its number names no other group.
            self.m.command("bash", &format!("-c 'kill -KILL -- -{}'", child.id())).output().unwrap();
            cut_short += u32::from(!child.wait().unwrap().success());
            self.recovers();
        }
        println!("{cut_short} of {count} kills cut `{}` short", self.line);
    }

    /// A limit on the size of files stands in for a full disk, as mounting a small one takes root.
    fn survives_lack_of_room(&self, kibibytes: &[u32]) {
        for limit in kibibytes {
            self.undo();
            let script = format!("-c 'trap \"\" XFSZ; ulimit -f {limit}; exec \"$@\"' - {GPUROOT:?} {}", self.line);
            self.m.run_program("bash".as_ref(), &script).refuses(&["error: "]);
            self.recovers();
        }
    }
}

#[test]
fn an_install_recovers() {
    let job = Job::install();
    job.survives_kills(2);
    job.survives_lack_of_room(&[40]);
}

#[test]
fn an_import_recovers() {
    let job = Job::import();
    job.survives_kills(4);
    job.survives_lack_of_room(&[0, 500]);
}

#[test]
fn a_link_recovers() {
    let job = Job::link();
    job.survives_kills(6);
    job.survives_lack_of_room(&[0, 8, 32]);
}

#[test]
#[ignore = "takes minutes"]
fn an_install_survives_a_hundred_kills() {
    Job::install().survives_kills(100);
}

#[test]
#[ignore = "takes minutes"]
fn an_import_survives_a_hundred_kills() {
    Job::import().survives_kills(100);
}

#[test]
#[ignore = "takes minutes"]
fn a_link_survives_a_hundred_kills() {
    Job::link().survives_kills(100);
}
