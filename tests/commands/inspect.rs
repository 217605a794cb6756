//! `inspect`.

use gpuroot::toolchain;
use serde_json::{Value, json};

use crate::common::{SETTINGS, Scratch, exits};

const KERNELS: &str = "#include <gpuintrin.h>
    [[clang::loader_uninitialized]] static __gpu_local int tile[100];
    [[gnu::noinline]] static int recurse(volatile int *n) { volatile int m = *n - 1; return m ? recurse(&m) + m : 0; }
    __gpu_kernel void flat(int *p) { volatile int a[50]; a[*p] = 1; tile[p[1]] = a[3]; *p = tile[p[2]]; }
    __gpu_kernel void recursive(int *p) { *p = recurse(p); }";

const REGION: &str = "int main(void) { int n = 1;\n#pragma omp target map(n)\nn = 0;\nreturn n; }";

fn images(s: &Scratch, line: &str) -> Vec<Value> {
    serde_json::from_str(&s.ok(&format!("inspect --json {line}"))).unwrap()
}

/// The `keys` of each item.
fn columns(items: &[Value], keys: &[&str]) -> Value {
    items.iter().map(|item| keys.iter().map(|key| item[key].clone()).collect::<Value>()).collect()
}

/// The number that comes before `after` in `text`.
fn number_before(text: &str, after: &str) -> u64 {
    text.split_once(after).unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_cubins_figures_are_those_that_nvlink_reports() {
    let s = Scratch::new();
    s.write("a.cpp", KERNELS);
    s.ok("cc -march=sm_80 -O1 -fno-lto -c a.cpp -o a.cubin");
    let said =
        exits(&mut s.command(toolchain::cuda(&SETTINGS).unwrap().nvlink, "-v -arch sm_80 a.cubin -o image"), 0).1;
    let image = &images(&s, "image")[0];
    assert_eq!(columns(std::slice::from_ref(image), &["arch", "form", "linked"]), json!([["sm_80", "cubin", true]]));
    let report = said.split_once("'_Z4flatPi':").unwrap_or_else(|| panic!("{said}")).1;
    let [registers, stack] = [" registers", " stack"].map(|name| number_before(report, name));
    let kernels = image["kernels"].as_array().unwrap();
    let expected = json!([["flat(int*)", stack, 400], ["recursive(int*)", null, 0]]);
    assert_eq!(columns(kernels, &["demangled", "stack", "shared"]), expected);
    assert_eq!(kernels[0]["registers"], registers);
    let table = s.ok("inspect image");
    let rows: Vec<_> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(rows.contains(&format!("1 {registers} {stack} 400 flat(int*)")), "{table}");
}

#[test]
fn an_amd_images_figures_are_those_that_llvm_reads() {
    let s = Scratch::new();
    s.write("a.c", KERNELS);
    s.ok("cc -mcpu=gfx90a:xnack+ -O1 -nostdlib a.c -o image");
    let image = &images(&s, "image")[0];
    assert_eq!((&image["arch"], &image["features"]), (&json!("gfx90a:xnack+"), &json!(["+xnack"])));
    let notes = s.tool("llvm-readelf --notes image");
    let record = notes.split("- .agpr_count").find(|record| record.contains("flat.kd")).unwrap();
    let field = |key| record.split_once(key).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap();
    let expected = [".vgpr_count:", ".sgpr_count:", ".private_segment_fixed_size:"].map(field);
    let found = columns(image["kernels"].as_array().unwrap(), &["registers", "scalar_registers", "stack", "shared"]);
    assert_eq!(found[0], json!([expected[0], expected[1], expected[2], 400]));
    assert_eq!(found[1][2], Value::Null);
}

#[test]
fn an_archive_shows_each_form_of_device_code_and_none_of_the_hosts() {
    let s = Scratch::new();
    s.write("a.c", KERNELS);
    s.write("region.c", REGION);
    s.write("notes", "text");
    s.ok("cc --target=nvptx64 -c a.c -o generic.o");
    s.ok("cc -march=sm_90a -S a.c -o text.s");
    s.ok("cc -flto -c region.c -o host.o");
    s.ok("cc -flto -fopenmp --offload-arch=gfx90a -c region.c -o fat.o");
    s.tool("llvm-ar rc all.a generic.o notes text.s host.o fat.o");
    let found = images(&s, "all.a");
    let expected = json!([
        ["all.a(generic.o)", null, "bitcode", null],
        ["all.a(text.s)", "sm_90a", "ptx", null],
        ["all.a(fat.o)", "gfx90a", "bitcode", "openmp"]
    ]);
    assert_eq!(columns(&found, &["file", "arch", "form", "model"]), expected);
    for image in &found[..2] {
        assert_eq!(columns(image["kernels"].as_array().unwrap(), &["name"]), json!([["flat"], ["recursive"]]));
    }
    s.refuses("inspect host.o notes", &["no device code", "host.o, notes"]);
}

#[test]
fn extracted_images_are_those_that_the_packager_finds() {
    let s = Scratch::new();
    s.write("a.c", REGION);
    s.ok("cc -fopenmp --offload-arch=sm_90,gfx90a:xnack+ a.c -o program");
    assert_eq!(images(&s, "--arch sm_90 --extract out program").len(), 1);
    let mut packager = s.command(format!("{}/bin/llvm-offload-binary", s.ok("prefix").trim_end()), "program");
    exits(packager.arg("--image=file=expected,arch=sm_90"), 0);
    assert_eq!(s.read("out/program.1.sm_90.cubin"), s.read("expected"));
    assert_eq!(images(&s, "--arch gfx90a program")[0]["arch"], "gfx90a:xnack+");
    s.refuses("inspect --arch sm_80 program", &["no device code for sm_80"]);
}

#[test]
fn a_hip_bundle_is_opened() {
    let s = Scratch::new();
    s.write(
        "a.hip",
        r#"struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        __attribute__((global)) void go(int *p) { *p = 1; }"#,
    );
    s.ok("c++ --offload-arch=gfx90a,gfx1100 -nogpuinc -nogpulib -c a.hip -o bundle");
    let expected = json!([["gfx1100", "hip", true], ["gfx90a", "hip", true]]);
    assert_eq!(columns(&images(&s, "bundle"), &["arch", "model", "linked"]), expected);
}

#[test]
fn nvidias_fat_binaries_unpack_to_what_went_in() {
    let s = Scratch::new();
    s.write("a.c", KERNELS);
    s.ok("cc -march=sm_90a -O1 -fno-lto -c a.c");
    s.ok("cc -march=sm_80 -O1 -S a.c");
    for mode in ["none", "speed", "size"] {
        let line = format!(
            "-64 --create {mode} --compress-all --compress-mode={mode} \
             --image3=kind=elf,sm=90a,file=a.o --image3=kind=ptx,sm=80,file=a.s"
        );
        exits(&mut s.command(crate::toolkit::TOOLKIT.join("bin/fatbinary"), &line), 0);
        let found = images(&s, &format!("--extract . {mode}"));
        assert_eq!(columns(&found, &["arch", "form"]), json!([["sm_90a", "cubin"], ["sm_80", "ptx"]]));
        assert_eq!(s.read(&format!("{mode}.1.sm_90a.cubin")), s.read("a.o"));
        assert!(s.text(&format!("{mode}.2.sm_80.ptx")).contains(".entry recursive"));
    }
    // The size of the first entry, unpacked.
    let mut huge = s.read("size");
    huge[16 + 56..][..8].copy_from_slice(&(2u64 << 30).to_le_bytes());
    s.write("huge", huge);
    s.refuses("inspect huge", &["huge", "over 1 GiB"]);
    s.write("cut", &s.read("size")[..100]);
    s.refuses("inspect cut", &["cut", "truncated"]);
}

#[test]
fn what_cannot_be_read_is_named() {
    let s = Scratch::new();
    for name in ["bitcode", "cubin -fno-lto"] {
        s.object(name, "KERNEL go(void) {}");
    }
    for name in ["bitcode.o", "cubin.o"] {
        s.write(name, &s.read(name)[..200]);
        s.refuses(&format!("inspect {name}"), &[name, "truncated"]);
    }
    s.write("empty", "");
    for name in ["absent", "empty", "."] {
        s.refuses(&format!("inspect {name}"), &[name]);
    }
}
