//! The forms of input and output that a link takes.

use object::{Object, ObjectSection, ObjectSymbol};

use crate::common::{Expect, Scratch, repository};

#[test]
fn inputs_are_told_by_content_and_give_the_architecture() {
    let s = Scratch::new();
    s.object("machine -fno-lto", "int next(int); KERNEL go(int *p) { *p = next(*p); }");
    s.object("bitcode", "int stride = 3; int next(int n) { return n + stride; }");
    s.write("bitcode.cubin", s.read("bitcode.o"));
    s.ok("link machine.o bitcode.cubin -o out");
    s.defines("out", "go stride", "");
}

#[test]
fn ptx_is_an_input_whose_references_extract() {
    let s = Scratch::new();
    s.write(
        "go.ptx",
        ".version 8.0\n.target sm_90\n.address_size 64\n.extern .func count();\n\
        .visible .entry go()\n{\n\tcall.uni count, ();\n\tret;\n}\n",
    );
    s.object("count", "int calls; void count(void) { calls += 1; }");
    s.tool("llvm-ar rc count.a count.o");
    s.ok("link -arch sm_90 go.ptx count.a -o out");
    s.defines("out", "go calls", "");
}

#[test]
fn response_and_options_files_supply_inputs() {
    let s = Scratch::new();
    s.object("app", "extern int datum; KERNEL go(int *p) { *p = datum; }");
    s.object("datum", "int datum = 1;");
    s.write("déjà vu/the app.o", s.read("app.o"));
    s.tool("llvm-ar rc \"déjà vu/o'clock.a\" datum.o");
    s.write("libraries", "\u{feff}\"déjà vu/o'clock.a\"\r\n");
    s.write("all", "-arch sm_90\n'déjà vu/the app.o' @libraries -o déjà\\ vu/out\n");
    s.ok("link @all");
    s.defines("déjà vu/out", "datum", "");
    s.ok("link -arch sm_90 app.o --options-file libraries -o out");
    s.defines("out", "datum", "");
}

#[test]
fn a_partial_link_keeps_locals_apart_and_references_open() {
    let s = Scratch::new();
    s.object("left", "static volatile int own = 3; int rest(void); int left(void) { return own * rest(); }");
    s.object("right", "static volatile int own = 50; int left(void); int right(void) { return own + left(); }");
    s.object("app", "int right(void), seen; int rest(void) { return seen; } KERNEL go(int *p) { *p = right(); }");
    s.ok("link -arch sm_90 -r left.o right.o -o both.o");
    s.ok("link -arch sm_90 app.o both.o -o out");
    s.defines("out", "go seen", "");
    assert_eq!(s.symbols("out").iter().filter(|name| name.contains("own")).count(), 2);
}

#[test]
fn the_same_inputs_give_the_same_bytes_in_any_folder() {
    let s = Scratch::new();
    s.object(
        "app",
        "int mix(int); static volatile int salt; [[gnu::constructor]] static void init(void) { salt = 9; }\n\
        KERNEL go(int *p) { *p = mix(salt); }",
    );
    s.object("mix -fno-lto", "int mix(int n) { return n ^ n << 5; }");
    let [here, there] = ["here", "over_there"].map(|dir| {
        fs_err::create_dir(s.path(dir)).unwrap();
        s.gpuroot(&format!("link --no-cache -arch sm_90 app.o mix.o -o {dir}/out"))
            .env("TMPDIR", s.path(dir))
            .is_quiet();
        s.read(&format!("{dir}/out"))
    });
    assert!(here == there);
}

#[test]
fn a_table_of_many_addresses_gives_the_same_bytes_each_time() {
    let s = Scratch::new();
    let each = |text: fn(usize) -> String| (0..60).map(text).collect::<Vec<_>>();
    let (names, cells) =
        (each(|n| format!("ptr @cell{n}")).join(", "), each(|n| format!("@cell{n} = global i64 {n}\n")).concat());
    s.write("a.ll", format!("@table = global [60 x ptr] [{names}]\n{cells}"));
    s.ok("cc -march=sm_90 -w -c a.ll");
    let [first, second] = [(); 2].map(|()| s.ok("link -arch sm_90 --no-cache --lto-emit-asm a.o -o -"));
    assert_eq!(first, second);
    s.ok("link -arch sm_90 a.o -o out");
}

#[test]
fn the_first_of_two_weak_variables_is_kept_whatever_their_sizes() {
    let s = Scratch::new();
    s.object("short -fno-lto", "[[gnu::weak]] int table[2] = {1, 2}; KERNEL one(int *p) { *p = table[1]; }");
    s.object("long", "[[gnu::weak]] int table[5] = {3, 4}; KERNEL two(int *p) { *p = table[1]; }");
    s.ok("link -arch sm_90 short.o long.o -o out");
    let bytes = s.read("out");
    assert_eq!(object::File::parse(&*bytes).unwrap().symbol_by_name("table").unwrap().size(), 8);
}

#[test]
fn a_kernel_held_to_32_registers_may_call_the_heaviest_of_libc() {
    let s = Scratch::new();
    s.write(
        "tight.ll",
        r#"
        declare double @strtod(ptr, ptr)
        declare i32 @sprintf(ptr, ptr, ...)
        define ptx_kernel void @tight(ptr %in, ptr %out, ptr %format) "nvvm.maxntid"="512" "nvvm.minctasm"="4" {
          %value = call double @strtod(ptr %in, ptr null)
          call i32 (ptr, ptr, ...) @sprintf(ptr %out, ptr %format, double %value)
          ret void
        }"#,
    );
    s.ok("cc -march=sm_90 -O2 -Wno-override-module -nostartfiles tight.ll -o out");
    s.defines("out", "tight", "");
}

#[test]
fn a_kernel_is_exported_under_each_of_its_aliases() {
    let s = Scratch::new();
    s.write(
        "clear.ll",
        "@clear = alias void (ptr), ptr @work\n@reset = alias void (ptr), ptr @work\n\
        define internal ptx_kernel void @work(ptr %cell) {\n  store i64 0, ptr %cell\n  ret void\n}\n",
    );
    s.ok("cc -march=sm_90 -O2 -Wno-override-module -nostdlib clear.ll -o out");
    s.defines("out", "clear reset", "");
}

#[test]
fn debug_information_adds_a_line_table_and_keeps_the_optimisation() {
    let s = Scratch::new();
    let source = repository("tests/programs/symbols/debug_information.c");
    let size_of = |flags: &str, section: &str| {
        s.ok(&format!("cc -march=sm_90 {flags} {source:?} -o out"));
        let bytes = s.read("out");
        let file = object::File::parse(&*bytes).unwrap();
        file.sections().filter(|each| each.name().unwrap().starts_with(section)).map(|each| each.size()).sum::<u64>()
    };
    assert!(size_of("-O0 -g", ".debug_line") > 0 && size_of("-O2 -g", ".debug_line") > 0);
    let (plain, debug) = (size_of("-O2", ".text"), size_of("-O2 -g", ".text"));
    assert!(plain > 0 && debug * 4 <= plain * 5, "{plain} bytes of code became {debug}");
}

#[test]
fn every_unit_can_ask_for_the_architecture() {
    let s = Scratch::new();
    let body = "*p += __nvvm_reflect(\"__CUDA_ARCH\");".to_owned() + &"*p = *p * 3 + 1;".repeat(200);
    let kernels: String = (0..4).map(|index| format!("KERNEL k{index}(volatile int *p) {{ {body} }}\n")).collect();
    // The compiler would answer at once.
    s.object("a -Xclang -disable-llvm-passes", &kernels);
    s.ok("link -arch sm_90 a.o -o image");
    s.defines("image", "k0 k3", "");
}
