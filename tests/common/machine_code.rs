//! Checks the machine code of an NVIDIA image for what PTX does not show, with NVIDIA's disassembler.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gpuroot::store;
use gpuroot::toolchain::PackageSet;

use super::{Expect, SETTINGS};

const NVDISASM: &str = r#"
version = "13.0.85"

[[packages]]
file = "cuda-nvdisasm-13.0.85-hffce074_0.conda"
sha256 = "92f611113585e50fa3277b1f307c13371bae73d51c72581c3464845722f640ef"
keep = ["bin/nvdisasm"]
"#;

static DISASSEMBLER: LazyLock<PathBuf> = LazyLock::new(|| {
    let packages: PackageSet = toml::from_str(NVDISASM).unwrap();
    let dir = packages.dir("nvdisasm", &SETTINGS.home);
    store::ensure_install(&dir, |staging| packages.unpack_into(staging, &SETTINGS)).unwrap();
    dir.join("bin/nvdisasm")
});

/// Results come back in registers below this one.
const FIRST_KEPT: usize = 16;

type Registers = BTreeSet<usize>;

#[derive(Default)]
struct Function<'a> {
    writes: Registers,
    /// Each callee, with the registers that are read after the call though the calling convention lets it change them.
    /// A call through a pointer has no name.
    calls: Vec<(&'a str, Registers)>,
}

/// A line for each function under one of the driver's names, and for each call whose callee overwrites a live register.
pub fn faults(image: &Path) -> Vec<String> {
    let listing = Command::new(&*DISASSEMBLER).args(["--print-code", "--life-range-mode=narrow"]).arg(image).succeeds();
    let functions = read(&listing);
    let is_drivers = |name: &str| {
        ["vprintf", "vfprintf", "malloc", "free", "__assertfail"].contains(&name)
            || name.starts_with("__cuda_syscall")
            || name.starts_with("cnp")
    };
    let mut faults: Vec<_> =
        functions.keys().filter(|name| is_drivers(name)).map(|name| format!("{name} is ordinary code")).collect();
    for (caller, function) in &functions {
        for (callee, assumed) in function.calls.iter().filter(|(_, assumed)| !assumed.is_empty()) {
            let lost: Vec<_> =
                written_by(callee, &functions).intersection(assumed).map(|number| format!("R{number}")).collect();
            faults.extend(
                (!lost.is_empty())
                    .then(|| format!("{caller} keeps {} across {callee}, which does not", lost.join(" "))),
            );
        }
    }
    faults.sort();
    faults.dedup();
    faults
}

/// With all that it calls. The driver's own functions are not in the image, and keep what ptxas assumes.
fn written_by(callee: &str, functions: &HashMap<&str, Function>) -> Registers {
    let (mut seen, mut pending, mut written) = (BTreeSet::from([callee]), vec![callee], Registers::new());
    while let Some(name) = pending.pop() {
        let is_meant = |other: &str| name.is_empty() || other == name;
        for (_, function) in functions.iter().filter(|(other, _)| is_meant(other)) {
            written.extend(&function.writes);
            pending.extend(function.calls.iter().map(|(callee, _)| *callee).filter(|callee| seen.insert(callee)));
        }
    }
    written
}

/// After each instruction comes a column for each register: `^` if it is written, `v` if it is read, `x` for both, and
/// `:` if it is live. A call writes all that the calling convention allows.
fn read(listing: &str) -> HashMap<&str, Function<'_>> {
    let mut functions: HashMap<&str, Function> = HashMap::new();
    let (mut name, mut first_column, mut last_call) = ("", 0, None::<(&str, Registers)>);
    for (code, table) in listing.lines().filter_map(|line| line.split_once("// |")) {
        let (code, table) = (code.trim(), table.split('|').next().unwrap());
        let marked = |marks: &str| -> Registers {
            table
                .bytes()
                .skip(first_column)
                .enumerate()
                .filter(|(_, mark)| marks.as_bytes().contains(mark))
                .map(|(number, _)| number)
                .collect()
        };
        if let Some(heading) = table.find("# 0") {
            first_column = heading + 2;
        } else if let Some(section) = code.strip_prefix(".text.") {
            (name, last_call) = (section.trim_end_matches(':'), None);
        } else if code.starts_with("/*") {
            let function = functions.entry(name).or_default();
            if let Some((callee, changed)) = last_call.take() {
                function.calls.push((callee, &(&changed & &marked("vx:")) - &(0..FIRST_KEPT).collect()));
            }
            if code.contains(" CALL.ABS") || code.contains(" JCAL ") {
                let callee = code.split_once("`(").and_then(|(_, rest)| rest.split(')').next());
                last_call = Some((callee.filter(|_| !code.contains("NOINC R")).unwrap_or(""), marked("^x")));
            } else if !code.contains(" CALL.") {
                function.writes.extend(marked("^x"));
            }
        }
    }
    assert!(!functions.is_empty() || !listing.contains(".text."), "cannot read the disassembly");
    functions
}
