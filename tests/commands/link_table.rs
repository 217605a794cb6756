//! Walks the table of the linker's options.

use gpuroot::link::options::{self, AMD, Access, Effect, FOR_OFFLOAD, Meaning, NVCC, NVIDIA, OFFLOAD, Request, TABLE};
use gpuroot::options::{Row, Takes};
use gpuroot::response;
use gpuroot::store::cache::Key;

use crate::common::{Expect, Scratch};

/// The option with a value that suits it.
fn spell(row: &Row<Meaning>, name: &str) -> String {
    let value = match name {
        _ if matches!(row.takes, Takes::Nothing | Takes::Optional) => return name.to_owned(),
        _ if row.meaning.access == Some(Access::Reads) || matches!(row.meaning.effect, Effect::Include) => "read.txt",
        _ if row.meaning.access == Some(Access::Writes) => "written.txt",
        "-arch" | "--plugin-opt=mcpu" => "ARCH",
        "-l" | "--library" => ":empty.a",
        "--defsym" => "new=value",
        "--lto-newpm-passes" => "globaldce",
        "-mllvm" | "-Xptxas" => "-w",
        "--plugin-opt=-" => "unroll-count=2",
        "--plugin-opt" => "O1",
        "-m" | "--machine" | "-maxrregcount" => "64",
        "--cuda-path" | "--ptxas-path" => "TOOLKIT",
        "--cpu-arch" => "X86_64",
        "-Ofc" => "0",
        "-z" => "now",
        "-Ttext" => "0x1000",
        "-O" | "--lto-O" | "--lto-CGO" | "--threads" => "1",
        _ => "value",
    };
    let value = if name == "-mllvm" { "-unroll-count=2" } else { value };
    format!("{name}{}{value}", if row.takes == Takes::Joined { "" } else { " " })
}

fn parse(line: &str) -> anyhow::Result<options::Options> {
    match options::parse(response::split(line.as_bytes()))? {
        Request::Link(options) => Ok(*options),
        _ => anyhow::bail!("no link"),
    }
}

#[test]
fn a_change_to_a_file_that_an_option_reads_changes_the_key() {
    let s = Scratch::new();
    let reads = |row: &&Row<Meaning>| {
        row.meaning.access == Some(Access::Reads) || matches!(row.meaning.effect, Effect::Include)
    };
    let names: Vec<_> = TABLE.rows.iter().filter(reads).flat_map(|row| row.names.split_whitespace()).collect();
    assert!(names.len() > 10);
    for name in names.into_iter().chain(["-Xptxas -optf -Xptxas", "-Xptxas --options-file -Xptxas"]) {
        let [before, after] = ["-O1", "-O3"].map(|text| {
            s.write("file", text);
            Key::of(&parse(&format!("a.o {name} {:?}", s.path("file"))).unwrap().code)
        });
        assert!(before != after, "{name}");
    }
    for option in ["-mllvm -some-file=a.txt", "--plugin-opt=-some-file=/a", "-Xptxas --some-file=a.txt"] {
        assert!(parse(&format!("a.o {option}")).unwrap().no_cache, "{option}");
    }
    assert!(parse("a.o --unknown-to-us=a").unwrap().must_run() && !parse("a.o -mllvm -count=2").unwrap().no_cache);
}

/// A row that is not refused must link, and one that belongs to a tool must be on that tool's command line.
#[test]
fn each_row_is_honoured_or_refused_by_name_on_each_path() {
    let s = Scratch::new();
    s.write("a.c", "[[gnu::visibility(\"default\")]] int value = 1;");
    s.ok("cc -march=sm_90 -c a.c -o sm_90.o");
    s.ok("cc -mcpu=gfx90a -c a.c -o gfx90a.o");
    s.write("empty.a", "!<arch>\n");
    // It notes its arguments, and is the real one for all but those that name files of which there is no example.
    let cuda = gpuroot::toolchain::cuda(&crate::common::SETTINGS).unwrap();
    let script = format!(
        "#!/bin/bash\necho \"$@\" >>{:?}\n[[ $* == *uidx* ]] && exit 1\nexec {:?} \"$@\"\n",
        s.path("nvlink.log"),
        cuda.nvlink
    );
    s.write("toolkit/bin/nvlink", script);
    s.command("chmod", "+x toolkit/bin/nvlink").succeeds();
    std::os::unix::fs::symlink(&cuda.ptxas, s.path("toolkit/bin/ptxas")).unwrap();

    let paths = [
        (NVIDIA, "sm_90", ""),
        (AMD, "gfx90a", ""),
        (NVIDIA | NVCC, "sm_90", "--cpu-arch=X86_64"),
        (NVIDIA | OFFLOAD, "sm_90", FOR_OFFLOAD),
    ];
    let mut faults = Vec::new();
    for (row, (path, arch, mark)) in TABLE.rows.iter().flat_map(|row| paths.map(|path| (row, path))) {
        let (name, meaning) = (row.names.split(' ').next().unwrap(), &row.meaning);
        let toolkit = if name == "--ptxas-path" { "toolkit/bin" } else { "toolkit" };
        let option = spell(row, name).replace("ARCH", arch).replace("TOOLKIT", toolkit);
        s.write("read.txt", if name == "--version-script" { "{ global: *; };" } else { "" });
        s.write("nvlink.log", "");
        let line = format!("link -v -L. --cuda-path=toolkit -arch {arch} {arch}.o -o out {mark} {option}");
        // Without the cache for the whole link, each runs its last stage.
        let ended = s.gpuroot(&format!("{line} --save-temps")).output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr).into_owned() + &s.text("nvlink.log");
        let reaches = |tool: &str| match tool {
            "nvlink" => s.text("nvlink.log").contains(name),
            _ => said.lines().any(|line| line.contains(tool) && line.contains(name)),
        };
        let is_right = match meaning.effect {
            _ if meaning.refused & path != 0 || matches!(meaning.effect, Effect::Unsupported(_)) => {
                ended.status.code() == Some(1) && said.contains(name)
            }
            Effect::Lld if path == AMD => ended.status.success() && reaches("ld.lld"),
            Effect::Nvlink if path != AMD => reaches("nvlink"),
            _ if meaning.is_nvlinks && path & NVCC != 0 => reaches("nvlink"),
            _ => ended.status.success(),
        };
        faults.extend((!is_right).then(|| format!("{line}\n{said}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn another_tools_option_is_not_a_letter_with_a_value() {
    for option in ["-opt-level=3", "-use-fast-math", "-unroll-count=2", "-output-dir=a", "-emit-relocs"] {
        assert!(format!("{:#}", parse(&format!("a.o {option}")).unwrap_err()).contains(option), "{option}");
    }
    assert_eq!(parse("a.o -omy-app.cubin -u_start").unwrap().output.to_str(), Some("my-app.cubin"));
}
