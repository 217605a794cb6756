//! What every command does alike: completions, colour, closed pipes and Ctrl-C.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use gpuroot::toolchain;

use crate::common::{Expect, GPUROOT, SETTINGS, Scratch, exits};
use crate::loader::mocked;

#[test]
fn each_shell_completes_an_option() {
    let s = Scratch::new();
    let scripts = [
        ("bash", "COMP_WORDS=(gpuroot inspect --ex) COMP_CWORD=2; _gpuroot gpuroot --ex inspect; echo $COMPREPLY"),
        ("fish", "complete -C 'gpuroot inspect --ex'"),
    ];
    for (shell, ask) in scripts {
        s.write("script", s.ok(&format!("completions {shell}")) + ask);
        assert!(s.command(shell, "script").is_quiet().starts_with("--extract"), "{shell}");
    }
    // zsh completes only on a terminal.
    s.write("script", s.ok("completions zsh"));
    s.command("zsh", "-n script").is_quiet();
}

#[test]
fn only_a_terminal_gets_colour_and_no_color_forbids_it() {
    let s = Scratch::new();
    for (line, status) in [("inspect absent", 1), ("--help", 0), ("inspekt", 1)] {
        let (stdout, stderr) = exits(s.gpuroot(line).env_remove("CLICOLOR_FORCE"), status);
        assert!(!(stdout + &stderr).contains('\x1b'), "{line}");
        for no_color in ["", "1"] {
            let mut terminal = s.command("script", "-qe /dev/null -c");
            terminal.arg(format!("\"$GPUROOT\" {line}")).envs([("GPUROOT", GPUROOT), ("TERM", "xterm")]);
            let shown = exits(terminal.env("NO_COLOR", no_color), status).0;
            assert_eq!(shown.contains('\x1b'), no_color.is_empty(), "{line}: {shown}");
        }
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let s = Scratch::new();
    s.object("a", "KERNEL go(void) {}");
    for line in ["--help", "list", "doctor", "completions zsh", "env --arch sm_90", "inspect a.o", "link --help"] {
        let closed = std::io::pipe().unwrap().1;
        s.gpuroot(line).stdout(closed).is_quiet();
    }
}

/// Starts `command` as a shell starts a job, with temporary files in `tmp/`, and reads its stderr up to `sign`.
fn start(s: &Scratch, command: &mut Command, sign: &str) -> Child {
    fs_err::create_dir_all(s.path("tmp")).unwrap();
    command.env("TMPDIR", s.path("tmp")).process_group(0).stdout(Stdio::null()).stderr(Stdio::piped());
    // Tests that a script starts in the background ignore Ctrl-C, and would hand that on.
    let heed_ctrl_c = || {
        // SAFETY: it only restores the default action.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    let mut child = unsafe { command.pre_exec(heed_ctrl_c) }.spawn().unwrap();
    let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(sign)), "{command:?} never said {sign}");
    child
}

/// Ctrl-C goes to the whole job, and `kill` to one process.
#[track_caller]
fn stops_cleanly(s: &Scratch, mut child: Child, signal: i32) {
    let target = if signal == libc::SIGINT { format!("-{}", child.id()) } else { child.id().to_string() };
    s.command("bash", "-c").arg(format!("kill -{signal} -- {target}")).succeeds();
    // The pipe closes when the last process that has it ends.
    let mut said = String::new();
    child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal), "{said}");
    assert!(!said.contains("error"), "{said}");
    // The empty files by which runs take turns are there to stay.
    let left = fs_err::read_dir(s.path("tmp")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(left.filter(|name| !name.starts_with("gpuroot-run-")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn mock_run_and_cc_stop_cleanly() {
    let s = Scratch::new();
    // clang waits for ever for this header.
    s.command("mkfifo", "never.h").succeeds();
    s.write("a.c", "#warning started\n#include \"never.h\"\n");
    let cases = [("cc -march=sm_90 -c a.c", "started"), ("run a.c", "started"), ("run image wait", "waiting")];
    for (line, sign) in cases {
        stops_cleanly(&s, start(&s, &mut mocked(&s, line), sign), libc::SIGINT);
    }
    assert!(!s.path("a.o").exists());
}

#[test]
fn install_stops_cleanly_and_keeps_no_half_built_sysroot() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let s = Scratch::new();
        fs_err::create_dir(s.path("home")).unwrap();
        std::os::unix::fs::symlink(toolchain::installs_dir(&SETTINGS.home), s.path("home/toolchains")).unwrap();
        let mut install = s.gpuroot("install nvptx64 --component libc");
        let child = start(&s, install.env("GPUROOT_HOME", "home"), "Building");
        let is_unfinished = |path: &Path| path.is_file() && path.to_string_lossy().contains("staging/");
        let has_unfinished_files =
            || walkdir::WalkDir::new(s.path("home")).into_iter().flatten().any(|entry| is_unfinished(entry.path()));
        while !has_unfinished_files() {
            std::thread::sleep(Duration::from_millis(10));
        }
        stops_cleanly(&s, child, signal);
        assert!(!has_unfinished_files());
        assert!(!s.gpuroot("list").env("GPUROOT_HOME", "home").succeeds().contains("libc"));
    }
}
