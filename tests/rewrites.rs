//! The rewrites keep a program's meaning: host IR prints the same before and after them.

mod common;

use common::{Expect, LLVM, Scratch};
use gpuroot::link::passes::hosted::outline;
use gpuroot::link::passes::work::{Subject, Work};
use gpuroot::link::passes::{constructors, sections};
use gpuroot::link::plan;
use gpuroot::llvm::{self, Context, Machine};
use gpuroot::target::Triple;

/// Applies the plan for NVIDIA but for the optimiser, and those passes of a whole program that need no link.
fn rewrite(bitcode: &[u8]) -> Vec<u8> {
    llvm::load(&LLVM.lib_llvm).unwrap();
    let (context, machine) = (Context::default(), Machine::new(Triple::Nvptx.name(), "sm_90", "", 0).unwrap());
    let (arch, work) =
        ("sm_90".parse().unwrap(), Work::new(context.parse(bitcode).unwrap(), Subject::Runtime, Triple::Nvptx));
    let mut work = Work { arch: Some(&arch), machine: Some(&machine), ..work };
    for pass in [plan::MERGED, plan::OPTIMISED, plan::UNIT].into_iter().flatten() {
        match pass.0 {
            "settle weak references" => sections::define_bounds(&work.module).unwrap(),
            "optimise the program" => outline::cut_long_functions(&work.module),
            "export constructors" => constructors::fold(&mut work).unwrap(),
            "optimise functions" => {}
            _ => plan::run([pass], &mut work).unwrap(),
        }
    }
    let module = work.module;
    module
        .functions()
        .into_iter()
        .filter(|function| function.is_kernel())
        .for_each(|kernel| kernel.make_device_function());
    module.verify().unwrap();
    module.to_bitcode()
}

/// Builds `source`, which holds each of `gone` only before the rewrites, and compares what the two programs print.
/// Gives the optimised program after them.
#[track_caller]
fn check(file: &str, source: &str, gone: &[&str]) -> String {
    let scratch = Scratch::new();
    let clang = |line: &str| scratch.command(&LLVM.clang, &format!("-w {line}")).succeeds();
    scratch.write(file, source);
    for level in ["-O0", "-O2"] {
        clang(&format!("{level} -fno-math-errno -fPIC -c -emit-llvm {file} -o before.bc"));
        scratch.write("after.bc", rewrite(&scratch.read("before.bc")));
        let [before, after] = ["before", "after"].map(|name| {
            let text = clang(&format!("-Xclang -disable-llvm-passes -S -emit-llvm {name}.bc -o -"));
            // To the host, a kernel is a function like any other.
            scratch.write(&format!("{name}.ll"), text.replace("ptx_kernel ", ""));
            clang(&format!("-fPIC -c {name}.ll"));
            scratch.command("cc", &format!("{name}.o -lm -latomic -o {name}")).succeeds();
            let code: String = text.lines().filter(|line| !line.starts_with("declare")).collect();
            (code, scratch.command(scratch.path(name), "").succeeds())
        });
        assert!(!before.1.is_empty());
        assert_eq!(after.1, before.1, "{level}");
        for text in gone {
            assert!(level != "-O0" || before.0.contains(text), "the test has no {text}");
            assert!(!after.0.contains(text), "{text} is left at {level}");
        }
    }
    String::from_utf8(scratch.read("after.ll")).unwrap()
}

#[track_caller]
fn check_c(source: &str, gone: &[&str]) -> String {
    check("program.c", &format!("#include <stdio.h>\n{source}"), gone)
}

#[test]
fn maths_intrinsics() {
    let source = r#"
        typedef float Four __attribute__((ext_vector_type(4)));
        volatile double inputs[] = {0.3, -2.5, 6.5, 1e22, 0};
        volatile int count = -3;
        int main(void) {
          for (int i = 0; i < 5; i++) {
            double x = inputs[i], s, c, whole;
            float f = x;
            int exponent;
            __builtin_sincos(x, &s, &c);
            printf("%a %a %a %a %a\n", s, c, __builtin_exp(x), __builtin_atan2f(f, 2), __builtin_fmod(x, 7));
            printf("%a %a ", __builtin_frexp(x, &exponent), __builtin_modf(x, &whole));
            printf("%d %a %a\n", exponent, whole, __builtin_elementwise_ldexp(x, count));
            printf("%.9g %.9g %.9g\n", __builtin_powi(x, count), __builtin_powi(x, -5), __builtin_powi(x, 0));
            if (i != 3) printf("%ld %lld\n", __builtin_lround(x), __builtin_llrintf(f));
            Four lanes = __builtin_elementwise_pow((Four){1, 2, 3, 4}, (Four){f, 1, f, 0.5});
            printf("%a %a %a %a\n", lanes.x, lanes.y, lanes.z, lanes.w);
          }
        }"#;
    check_c(
        source,
        &[
            "llvm.sincos",
            "llvm.exp",
            "llvm.atan2",
            "frem",
            "llvm.frexp",
            "llvm.modf",
            "llvm.ldexp",
            "llvm.pow",
            "llvm.lround",
        ],
    );
}

#[test]
fn wide_integers() {
    let source = r#"
        volatile __int128 wide = -((__int128)0x123456789 << 70);
        volatile double large = 0x1.23456789p100;
        unsigned __int128 shared = 5;
        static void show(unsigned __int128 v) { printf("%lx %lx\n", (long)(v >> 64), (long)v); }
        int main(void) {
          printf("%a %a %a\n", (double)wide, (float)(unsigned __int128)-wide, (double)(_BitInt(110))wide);
          show((__int128)-large), show((unsigned __int128)(float)large), show((_BitInt(110))-large);
          unsigned __int128 expected = 5;
          show(__atomic_fetch_add(&shared, wide, 5));
          for (int i = 0; i < 2; i++) show(__atomic_compare_exchange_n(&shared, &expected, 9, 0, 5, 5)), show(expected);
          __atomic_store_n(&shared, __atomic_exchange_n(&shared, 1, 5) << 90, 5);
          show(__atomic_load_n(&shared, 5));
        }"#;
    check_c(source, &["sitofp i128", "uitofp i128", "fptoui", "atomicrmw", "cmpxchg", "load atomic", "store atomic"]);
}

#[test]
fn computed_goto() {
    let source = r#"
        volatile char code[] = {0, 1, 0, 1, 1, 2};
        int main(void) {
          static const int offsets[] = {&&add - &&add, &&twice - &&add, &&stop - &&add};
          static void *const steps[] = {&&add, &&twice, &&stop};
          int at = 0, value = 0;
          goto *steps[code[at++]];
        add: value += 3; goto *steps[code[at++]];
        twice: value *= 2; goto *(&&add + offsets[code[at++]]);
        stop: printf("%d\n", value);
        }"#;
    check_c(source, &["indirectbr", "blockaddress"]);
}

#[test]
fn aliases_names_and_sections() {
    let source = r#"
        int total = 5, größe __asm__("a.b") = 2;
        extern volatile int sum __attribute__((alias("total")));
        __attribute__((noinline)) int triple(int n) { return 3 * n; }
        int thrice(int) __attribute__((alias("triple")));
        __attribute__((used, section("table"))) static const int first = 1, second[] = {20, 300};
        extern const int __start_table[], __stop_table[];
        int main(void) {
          sum += größe;
          printf("%d %d\n", *(volatile int *)&total, thrice(sum));
          for (const int *p = __start_table; p != __stop_table; p++) printf("%d\n", *p);
        }"#;
    check_c(source, &[" alias ", "__start_table", "@a.b"]);
}

#[test]
fn constructors_by_priority_then_in_order() {
    let source = r#"
        #define SAY(name, when) __attribute__((when)) static void name(void) { puts(#name); }
        SAY(c, constructor) SAY(a, constructor) SAY(early, constructor(200)) SAY(b, constructor)
        SAY(z, destructor) SAY(late, destructor(200)) SAY(x, destructor) SAY(y, destructor)
        int main(void) { puts("main"); }"#;
    check_c(source, &["i32 65535, ptr @a,", "i32 65535, ptr @x,"]);
}

#[test]
fn handlers_of_exceptions_that_are_never_thrown() {
    let source = r#"
        #include <stdio.h>
        struct Guard { ~Guard() { puts("left"); } };
        void (*volatile work)() = [] { puts("work"); };
        int main() { Guard guard; work(); }
        extern "C" void __gxx_personality_v0() {}
        extern "C" void __cxa_begin_catch() {}
        namespace std { void terminate() {} }"#;
    check("program.cpp", source, &["invoke ", "landingpad"]);
}

const PRINT: &str = r#"
    @format = constant [5 x i8] c"%ld\0A\00"
    declare i32 @printf(ptr, ...)
    define void @print(i64 %n) {
      call i32 (ptr, ...) @printf(ptr @format, i64 %n)
      ret void
    }"#;

#[test]
fn distances_masks_and_prototypes() {
    let source = r#"
        @pair = global [2 x i64] [i64 40, i64 500], align 16
        @target = constant [2 x i64] [i64 11, i64 22]
        @distance = constant i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @target, i64 8) to i64), i64 ptrtoint (ptr @distance to i64))
        define i64 @next(i64 %step) noinline {
          %old = load i64, ptr getelementptr (i64, ptr @pair, i64 1)
          %new = add i64 %old, %step
          store i64 %new, ptr getelementptr (i64, ptr @pair, i64 1)
          ret i64 %new
        }
        define ptx_kernel void @kernel() noinline optnone {
          call void @next(i64 1, i32 99)
          %n = call i64 @next(i64 2)
          call void @print(i64 %n)
          %masked = call ptr @llvm.ptrmask(ptr getelementptr (i8, ptr @pair, i64 13), i64 -16)
          %m = load volatile i64, ptr %masked
          call void @print(i64 %m)
          %d = load volatile i64, ptr @distance
          %at = getelementptr i8, ptr @distance, i64 %d
          %t = load volatile i64, ptr %at
          call void @print(i64 %t)
          ret void
        }
        @entry = global ptr @kernel
        define i32 @main() {
          %kernel = load volatile ptr, ptr @entry
          call void %kernel()
          ret i32 0
        }"#;
    check("program.ll", &format!("{PRINT}\n{source}"), &["sub (", "llvm.ptrmask", "i32 99"]);
}

#[test]
fn saturating_conversions() {
    let mut source = format!("{PRINT}\ndefine i32 @main() noinline optnone {{\n");
    // All within 128 bits, past which the host's builtins differ from the GPU's.
    let inputs = ["0x7FF8000000000000", "1.0e35", "-1.0e35", "-3.5", "0x4500000000000000"];
    let kinds = [("fptosi", "i96", "sext"), ("fptoui", "i96", "zext")];
    for (index, (input, (name, ty, extend))) in inputs
        .iter()
        .flat_map(|input| kinds.map(|kind| (input, kind)))
        .filter(|(input, kind)| kind.0 == "fptosi" || !input.starts_with('-'))
        .enumerate()
    {
        source += &format!(
            "%v{index} = call {ty} @llvm.{name}.sat(double {input})\n%w{index} = {extend} {ty} %v{index} to i128\n\
             %s{index} = lshr i128 %w{index}, 40\n%t{index} = trunc i128 %s{index} to i64\ncall void @print(i64 %t{index})\n"
        );
    }
    source += "ret i32 0\n}\n";
    check("program.ll", &source, &[".sat.i96"]);
}

/// A long function of seeded statements. Its values, variables, loops, early returns and failures span the cuts.
fn long_function(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let statement = |step: usize| {
        let [a, b] = [(); 2].map(|()| random.usize(..4));
        let k = random.u32(2..90);
        match random.u32(..8) {
            0 => format!("for (int i = 0; i < n; i++) v{a} = mix(v{a} + v{b}), d += i;"),
            1 => format!("if (v{a} % 3) v{b} = mix(v{b} + {k}); else d = d / 2 + mix(v{a}) % {k};"),
            2 => format!("{{ unsigned t[3] = {{v{a}, {k}}}; stir(t); v{b} += t[2]; }}"),
            3 => format!("if (stop == {step}) return v{a} + d;"),
            4 => format!("if (stop == -{step}) fail(v{b} + *kept);"),
            5 => format!("unsigned late{step}[3] = {{v{a}, v{b}}}; stir(late{step}); *kept += 1; kept = late{step};"),
            6 => format!("switch (v{a} % 4) {{ case 0: case 2: v{b} += *kept; case 1: v{a} = mix(v{a}); }}"),
            _ => format!("if (v{a} & 1) goto on{step}; v{b} = mix(v{b}); on{step}: stir(whole);"),
        }
    };
    let body: Vec<_> = (1..400).map(statement).collect();
    format!(
        "#include <stdlib.h>
        extern void _start(void);
        void (*volatile start)(void) = _start;
        unsigned *volatile kept;
        __attribute__((weak)) unsigned mix(unsigned x) {{ return x * 2654435761u >> 3; }}
        __attribute__((weak)) void stir(unsigned *t) {{ t[2] = mix(t[0] + t[1]) + t[2]; }}
        __attribute__((noreturn)) void fail(unsigned x) {{ printf(\"%u\\n\", x); exit(0); }}
        __attribute__((noinline)) double run(int n, int stop, unsigned v0) {{
          unsigned v1 = 1, v2 = 2, v3 = 3, whole[3] = {{v0}};
          double d = 0;
          kept = whole;
          {}
          return v0 + v1 + v2 + v3 + whole[2] + d;
        }}
        int main(void) {{
          for (int stop = 0; stop < 400; stop++) printf(\"%a\\n\", run(stop % 5, stop, stop));
          for (int stop = -300; stop; stop++) printf(\"%a\\n\", run(2, stop, 7));
        }}",
        body.join("\n")
    )
}

#[test]
fn long_functions_are_cut() {
    for seed in 1..=2 {
        let after = check_c(&long_function(seed), &[]);
        assert!(after.contains("run$2epart2"), "seed {seed}");
    }
}
